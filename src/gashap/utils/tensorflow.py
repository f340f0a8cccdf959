"""Keras and TensorFlow, configured before their first import. Import them from here."""

import os

os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")  # otherwise a missing GPU is logged as an error
os.environ.setdefault("TF_ENABLE_ONEDNN_OPTS", "1")
# More threads would change the order of the dense layer's sums, and so the result, with the machine.
os.environ.setdefault("TF_NUM_INTRAOP_THREADS", "1")
os.environ["KERAS_BACKEND"] = "tensorflow"

import keras
import tensorflow as tf

__all__ = ["keras", "tf"]
