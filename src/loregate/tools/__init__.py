"""Tools that the gateway runs for a model, behind one `Toolset` interface. It knows no wire format."""
