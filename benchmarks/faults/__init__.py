"""The long fault tests. The quick ones are in tests/faults/."""
