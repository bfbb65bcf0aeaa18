"""A small typed loop IR and its builder. It knows nothing of tensors or of any one CPU."""
