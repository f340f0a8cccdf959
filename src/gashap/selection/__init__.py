"""The genetic search for a small set of regions."""
