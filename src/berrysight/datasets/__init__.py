"""Labelled photos: one module per label format, plus checks and splits."""
