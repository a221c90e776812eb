"""A request's life: policy, ledger, rounds; and the work that goes on in the background."""
