"""Answers requests to rerank, over HTTP or from a topic, and serves the pages. With a client."""
