"""Checks genres and members' scores, and puts them in normal form."""

from math import fsum, inf

from monitor.core import limits
from monitor.core.errors import BadRecord
from monitor.core.labels import normalise

Mix = dict[str, float]  # shares by genre, which sum to 1
Genres = str | int | list[str | int] | dict[str, float]
ByMember = dict[str, float | None]


def read_member_scores(scores: ByMember) -> ByMember:
    if len(scores) > limits.MEMBERS:
        raise BadRecord("too_large", f"`member_scores` has more than {limits.MEMBERS} members")
    return scores


def read_rounds(rounds: list[ByMember]) -> list[ByMember]:
    if len(rounds) > limits.ROUNDS:
        raise BadRecord(
            "too_large", f"`earlier_rounds` has more than {limits.ROUNDS}; send the latest"
        )
    # A producer's own division may round to a little over 1.
    if not all(u is None or 0 <= u <= 1 + 1e-6 for each in rounds for u in each.values()):
        raise BadRecord("bad_field", "a utility in `earlier_rounds` must be from 0 to 1")
    return [{name: u and min(u, 1.0) for name, u in each.items()} for each in rounds]


def read_genres(written: Genres) -> Mix | None:
    """Read weights by genre, a list of genres, or text with `|` between them."""
    if isinstance(written, dict):
        weights = list(written.items())
    else:
        names = written if isinstance(written, list) else str(written).split("|")
        weights = [(str(name), 1.0) for name in names]
    if not all(0 <= weight < inf for _, weight in weights):
        raise BadRecord("bad_field", "a genre's weight must be a number, 0 or more")
    most = max((weight for _, weight in weights), default=0)
    mix: Mix = {}
    for name, weight in weights:
        # A lesser weight is rounding residue, and dividing by it could overflow.
        if weight > 1e-12 * most and (genre := normalise(name)):
            mix[genre] = mix.get(genre, 0) + weight / most
    total = fsum(mix.values())
    return {genre: mix[genre] / total for genre in sorted(mix)} or None
