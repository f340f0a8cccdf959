"""Scores of the networks and of the selected regions."""
