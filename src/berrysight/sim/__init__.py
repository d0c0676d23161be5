"""Drawn beds and seedlings with exact truth."""
