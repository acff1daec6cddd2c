"""What acts on the whole graph: running, estimating, forgetting and sharing."""
