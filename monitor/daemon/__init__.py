"""The live processes: the daemon, workers and reranker replicas."""
