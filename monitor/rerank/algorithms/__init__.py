"""The reranking algorithms, one a file."""
