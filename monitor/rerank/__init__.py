"""Reranking: the algorithms, their ledgers, and the reranker that applies them to requests."""
