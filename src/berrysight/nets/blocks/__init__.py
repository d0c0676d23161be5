"""Network blocks, a file per idea."""
