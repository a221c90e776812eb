"""An LLM gateway that remembers."""
