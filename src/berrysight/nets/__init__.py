"""The networks, each a short composition of blocks. Needs PyTorch."""
