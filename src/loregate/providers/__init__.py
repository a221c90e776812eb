"""Model names, their targets, and one HTTP call to one target."""
