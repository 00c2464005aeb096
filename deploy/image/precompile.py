"""Fills numba's cache with the kernels of the daemon and of every reranker."""

from monitor.daemon.warm_up import warm_engine, warm_reranker
from monitor.rerank.registry import ALGORITHMS

warm_engine()
warm_reranker(ALGORITHMS.values())
