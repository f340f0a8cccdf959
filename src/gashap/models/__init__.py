"""Network architectures and their training."""
