"""Implementations of the operations on a network: prediction, training, attribution and mask scoring."""
