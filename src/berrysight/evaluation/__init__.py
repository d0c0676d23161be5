"""Metrics and plots for a model file on labelled photos."""
