"""Heatmaps of a network's output, and their summaries by region."""
