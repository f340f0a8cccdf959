"""Choosing the backend for a network."""

from gashap.backends.base import Backend, TrainingBackend
from gashap.backends.numpy import NumpyBackend
from gashap.config.settings import NetworkKind

# Numba and TensorFlow take longer to import than most jobs take to run, so each is imported on demand.


def get_backend(kind: NetworkKind, engine: str = "kernels") -> Backend:
    """The fastest backend for networks of `kind`, or the Keras backend if `engine` is "shap"."""
    if kind == "regional" and engine == "kernels":
        return NumpyBackend()
    return _load_backend(uses_keras=kind == "external" or engine == "shap")


def get_training_backend() -> TrainingBackend:
    """The Keras backend if TensorFlow finds a GPU, and otherwise the Numba backend."""
    from gashap.utils.tensorflow import tf

    return _load_backend(uses_keras=bool(tf.config.list_physical_devices("GPU")))


def _load_backend(uses_keras: bool) -> TrainingBackend:
    if uses_keras:
        from gashap.backends.keras.backend import KerasBackend

        return KerasBackend()
    from gashap.backends.numba.backend import NumbaBackend

    return NumbaBackend()
