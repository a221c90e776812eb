"""Responses' state, kept by the gateway: stored responses, conversations, and their summaries."""
