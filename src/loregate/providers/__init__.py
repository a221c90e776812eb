"""Model names, their targets, and one call to one target."""
