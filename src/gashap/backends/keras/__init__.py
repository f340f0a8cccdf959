"""Any network as a Keras model, on TensorFlow."""
