"""Flowers and fruit counted by stage, and the reports made from the counts."""
