"""The CNN on CPU kernels, without TensorFlow."""
