"""Fitting networks, and the scans that each is fitted to."""
