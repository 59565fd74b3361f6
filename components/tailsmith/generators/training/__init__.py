"""Training infrastructure that all generators share."""
