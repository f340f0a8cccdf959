import numpy as np
import pytest
from scipy import ndimage

from gashap.io.images import Volume
from gashap.preprocessing.resampling import antialias_volume
from gashap.preprocessing.segmentation import segment_tissue
from gashap.preprocessing.segmentation_kernels import average_tissue_fractions
from gashap.preprocessing.warp import Warp
from gashap.spatial.grid import GRID_SHAPE
from gashap.spatial.template import GRID_AFFINE, load_brain_mask, load_template

FLUID, GREY, WHITE = 0.2, 0.6, 1.0


def average_fractions(voxels, centers, radius, bordering_level=GREY, grey_bounds=(0, 1)):
    models = np.tile(np.float32([FLUID, bordering_level, GREY, WHITE, *grey_bounds]), (len(centers), 1))
    fractions = np.empty((len(centers), 2), np.float32)
    average_tissue_fractions(voxels, centers, np.full(3, float(radius)), models, 0.0, fractions)
    return fractions.T


@pytest.mark.parametrize("seed", range(4))
def test_kernel_matches_scipy_interpolation(seed):
    rng = np.random.default_rng(seed)
    voxels, centers = 1.2 * rng.random((6, 7, 8), np.float32), rng.uniform(-2, 9, (300, 3))
    expected = [
        ndimage.map_coordinates(
            np.interp(voxels, [FLUID, GREY, WHITE], class_indicator), centers.T, order=1, mode="grid-constant"
        )
        for class_indicator in ([0, 1, 0], [0, 0, 1])
    ]
    np.testing.assert_allclose(average_fractions(voxels, centers, 1), expected, atol=1e-5)


def test_kernel_finds_no_grey_matter_in_thin_fluid_and_white_layers():
    voxels = np.resize(np.float32([FLUID, WHITE]), (10, 10, 10))
    grey, white = average_fractions(voxels, np.array([[4.3, 5, 4.6]]), 2)
    assert (grey[0], white[0]) == pytest.approx((0, 0.5), abs=1e-6)


def test_kernel_finds_no_grey_matter_in_periventricular_mixture():
    voxels = np.full((4, 4, 4), GREY, np.float32)
    grey, white = average_fractions(
        voxels, np.full((1, 3), 1.5), 1, bordering_level=WHITE, grey_bounds=(0, 0)
    )
    assert (grey[0], white[0]) == pytest.approx((0, 0.5), abs=1e-6)


def test_segment_tissue_recovers_phantom_volume_despite_bias_and_noise():
    classes = np.digitize(load_template(), [4300, 6300])
    bias = np.exp(np.linspace(-0.25, 0.25, GRID_SHAPE[1]))[:, None]
    noise = np.random.default_rng(0).normal(0, 0.02, GRID_SHAPE)
    scan = Volume(np.float32(700 * bias * (np.take([FLUID, GREY, WHITE], classes) + noise)), GRID_AFFINE)
    result = segment_tissue(
        scan, antialias_volume(scan), Warp(np.eye(4), np.zeros((3, *GRID_SHAPE), np.float32))
    )
    assert (result.fluid_level, result.grey_level) == pytest.approx((FLUID, GREY), abs=0.02)
    for fractions, index in ((result.grey_matter, 1), (result.white_matter, 2)):
        expected = (classes == index) & load_brain_mask()
        assert fractions.sum() == pytest.approx(expected.sum(), rel=0.04)
        assert fractions[expected].mean() > 0.95
