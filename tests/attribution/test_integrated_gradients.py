import numpy as np
import pytest
from small_networks import generate_cnn, generate_images

from gashap.attribution.integrated_gradients import compute_integrated_gradients
from gashap.backends.dispatch import get_backend


def test_integrated_gradients_sum_to_logit_change():
    rng = np.random.default_rng(0)
    network, (image,) = generate_cnn(rng), generate_images(rng, 1)
    expected = np.subtract(*get_backend("cnn").predict_logits(network, [image, 0 * image]))
    heatmap = compute_integrated_gradients(network, image, step_count=400)
    assert heatmap.sum() == pytest.approx(expected, rel=0.02)
