"""Benchmarks that run loregate beside its peers, on loopback, against a mock upstream."""
