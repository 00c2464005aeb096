import numpy as np
import pytest

import monitor
from tests.making import event
from tests.serving.asking import SETTINGS


def test_the_library_object_is_engaged_by_hand():
    reranker = monitor.Reranker(SETTINGS | {"rerank": {"mode": "enforce"}})
    request = event("ab", np.ones(2, np.float32), np.arange(2).tolist())
    assert reranker.rerank(request).reason == "not_engaged"
    reranker.engage("attention")
    assert reranker.rerank(request).event["items"][0]["id"] == 1
    reranker.release("attention")
    assert reranker.rerank(request).reason == "not_engaged"
    assert reranker.counts == {"not_engaged": 2, "reranked": 1}
    with pytest.raises(monitor.InputError, match="`time`"):
        reranker.rerank({"items": []})
