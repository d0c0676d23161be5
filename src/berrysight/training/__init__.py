"""Augmentation, the training loop and export. Needs PyTorch."""
