"""Loading a stored network of any kind."""

from pathlib import Path

from gashap.io.arrays import read_arrays
from gashap.models.base import Network
from gashap.models.cnn import CnnNetwork
from gashap.models.regional import RegionalNetwork


def load_network(path: Path) -> Network:
    """Load a network.npz. That of an external model names a Keras file in the same directory."""
    arrays = read_arrays(path)
    if "model" in arrays:
        from gashap.models.external import ExternalKerasModel  # TensorFlow is slow to import

        return ExternalKerasModel.from_arrays(arrays, path.with_name(str(arrays["model"])))
    return RegionalNetwork.from_arrays(arrays) if "readout" in arrays else CnnNetwork.from_arrays(arrays)
