"""Save, revise and erase; embed, index and rank; prepare an extraction and apply its answer."""
