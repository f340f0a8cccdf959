import numpy as np
import pytest
from small_networks import generate_cnn, generate_images

from gashap.attribution.deep_shap import compute_shap_heatmap
from gashap.backends.numba.backend import NumbaBackend
from gashap.config.models import AttributionSettings
from gashap.errors import GashapError


def test_compute_shap_heatmap_rejects_nonadditive_values(monkeypatch):
    rng = np.random.default_rng(0)
    network, (image,) = generate_cnn(rng), generate_images(rng, 1)
    arguments = (network, image, [0 * image], AttributionSettings())
    heatmap = compute_shap_heatmap(*arguments)
    monkeypatch.setattr(NumbaBackend, "compute_attributions", lambda *_: heatmap + 0.001 / heatmap.size)
    with pytest.raises(GashapError, match="SHAP values sum to"):
        compute_shap_heatmap(*arguments)
