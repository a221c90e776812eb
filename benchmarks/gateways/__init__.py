"""The gateways under test: the interface in `base`, and a file for each."""
