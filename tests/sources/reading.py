"""Reading files into plain values that tests can compare."""

from monitor.config.settings import Settings
from monitor.sources.logs import read_logs


def write(folder, name, content):
    path = folder / name
    path.write_bytes(content if isinstance(content, bytes) else content.encode())
    return path


def read(*paths, **settings):
    """The log after a full pass, and its lists."""
    with read_logs(paths, Settings.model_validate(settings), lambda *_: None) as log:
        return log, [entry for batch in log.batches() for entry in plain(batch)]


def plain(batch):
    for at in range(len(batch)):
        rows = slice(*batch.offsets[at : at + 2])
        yield {
            **{
                name: getattr(batch, name)[at].item()
                for name in ("time", "key", "visitor", "shown", "whole")
            },
            **{
                name: getattr(batch, name)[rows].tolist()
                for name in ("item", "position", "original")
            },
            "score": [None if score != score else score for score in batch.score[rows].tolist()],
            "labels": [batch.labels.values[code] for code in batch.labels.codes[rows]],
            "context": batch.context.values[batch.context.codes[at]],
        }
