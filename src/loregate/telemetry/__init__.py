"""Metrics and traces. Their libraries are imported only once they are needed."""
