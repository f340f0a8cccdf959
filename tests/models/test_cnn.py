import numpy as np
import pytest
from plain_keras import build_plain_cnn, compute_plain_logits
from small_networks import generate_cnn, generate_images

from gashap.backends.dispatch import get_backend
from gashap.io.arrays import write_arrays
from gashap.models.keras_models import build_cnn
from gashap.models.loading import load_network


def test_build_cnn_has_kernel_shapes_of_table_1():
    shapes = [tuple(weight.shape) for weight in build_cnn((80, 80, 80), 1024).weights[::2]]
    assert shapes == [(5, 5, 5, 1, 8), (3, 3, 3, 8, 16), (3, 3, 3, 16, 32), (32000, 1024), (1024, 2)]


@pytest.mark.parametrize("shape", [(8, 8, 8), (24, 32, 16), (16, 16, 40)])
def test_loaded_cnn_matches_keras_logits(shape, tmp_path):
    rng = np.random.default_rng(shape)
    network, images = generate_cnn(rng, shape), generate_images(rng, 3, shape)
    write_arrays(tmp_path / "network.npz", **network.export_arrays())
    logits = get_backend("cnn").predict_logits(load_network(tmp_path / "network.npz"), images)
    np.testing.assert_allclose(logits, compute_plain_logits(build_plain_cnn(network), images), atol=1e-4)
