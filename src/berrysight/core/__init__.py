"""Typed results, box and keypoint arithmetic, names and errors. NumPy only."""
