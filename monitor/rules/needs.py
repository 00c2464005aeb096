"""Works out which fields of an event the settings need."""

from monitor.config.settings import Settings
from monitor.core.fields import Wanted
from monitor.metrics.parties.party import FAIRNESS

FOR_CLICKS = (
    "click_rate",
    "click_parity",
    "observed_impact_parity",
    "position_bias",
    "false_negative_rate",
    "false_positive_rate",
    "opportunity_parity",
    "score_calibration",
    "user_click_rate",
    "user_click_parity",
)
FOR_RATINGS = (
    "value_unfairness",
    "absolute_unfairness",
    "underestimation_unfairness",
    "overestimation_unfairness",
    "nonparity_unfairness",
)
FOR_FEEDBACK = FOR_CLICKS + FOR_RATINGS


_FOR_SERIES = ("series_satisfaction", "series_disagreement")
_FOR_PARTIES = (
    *FAIRNESS,
    *_FOR_SERIES,
    "party_welfare",
    "party_disagreement",
    "party_proportionality",
    "party_envy_freeness",
)


_NEEDED_BY = {
    "click": FOR_CLICKS,
    "rating": FOR_RATINGS,
    "member_scores": _FOR_PARTIES,
    "earlier_rounds": _FOR_SERIES,
    "genres": ("genre_miscalibration",),
    "genre_history": ("genre_miscalibration",),
    "embedding": ("fmmr",),
    "previous_groups": ("label_inflow", "label_outflow"),
}


def wanted_fields(settings: Settings) -> Wanted:
    on = settings.switched_on
    return Wanted(
        tuple(settings.context_fields),
        tuple(name for name, users in _NEEDED_BY.items() if on.intersection(users)),
    )
