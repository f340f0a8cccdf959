import numpy as np
import pytest
from scipy import ndimage

from gashap.preprocessing.filters import (
    BOX_TAPS,
    average_blocks,
    build_gaussian_taps,
    double_resolution,
    filter_in_place,
)


@pytest.mark.parametrize("seed", range(8))
def test_filter_in_place_matches_scipy(seed):
    rng = np.random.default_rng(seed)
    volumes = rng.random((2, *rng.integers(1, 20, 3)), np.float32)
    sigma, axes = rng.uniform(0.3, 2), (1, 2, 3)
    gaussian = ndimage.gaussian_filter(volumes, sigma, mode="nearest", radius=2, axes=axes)
    box = ndimage.uniform_filter(volumes, 5, mode="nearest", axes=axes)
    np.testing.assert_allclose(
        filter_in_place(volumes.copy(), build_gaussian_taps(sigma)), gaussian, atol=1e-6
    )
    np.testing.assert_allclose(filter_in_place(volumes, BOX_TAPS), box, atol=1e-6)


def test_double_resolution_matches_scipy():
    volume = np.random.default_rng(0).random((4, 5, 6), np.float32)
    expected = ndimage.zoom(volume, 2, order=1, mode="nearest", grid_mode=True)
    np.testing.assert_allclose(double_resolution(volume), expected, atol=1e-6)


@pytest.mark.parametrize("factor", [1, 2, 4])
def test_average_blocks_counts_every_voxel_of_a_mask(factor):
    mask = np.random.default_rng(0).random((8, 8, 8)) > 0.5
    expected = mask.reshape((8 // factor, factor) * 3).mean(axis=(1, 3, 5))
    np.testing.assert_allclose(average_blocks(mask, factor), expected)
