"""Scores extraction end to end, on model-labelled conversations, with any OpenAI-compatible endpoint as the model."""
