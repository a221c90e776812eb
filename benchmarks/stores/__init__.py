"""The memory stores under test: the interface in `base`, and a file for each."""
