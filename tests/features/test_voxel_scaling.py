import numpy as np
import pytest

from gashap.features.voxel_scaling import fit_voxel_scaling

SHAPE = (16, 16, 16)
LABELS = np.arange(40) % 2


@pytest.fixture(name="images")
def generate_images():
    """Noise in which the cases have a darker cube."""
    images = 1 + 0.1 * np.random.default_rng(0).standard_normal((len(LABELS), *SHAPE), np.float32)
    images[LABELS == 1, 2:6, 2:6, 2:6] -= 0.15
    return images


def test_standardized_scaling_gives_zero_mean_and_unit_variance(images):
    inputs = fit_voxel_scaling("standardised", images, LABELS, 1)(images[0])
    assert (inputs.mean(), inputs.std()) == pytest.approx((0, 1), abs=1e-5)


def test_centered_scaling_subtracts_mean_image(images):
    centered, scaling = images - images.mean(axis=0), fit_voxel_scaling("centred", images, LABELS, 1)
    np.testing.assert_allclose(scaling(images), centered / centered.std(), atol=1e-4)


def test_voxel_weighting_amplifies_group_difference_and_keeps_unit_variance(images):
    scaling = fit_voxel_scaling("centred", images, LABELS, 0.05)
    assert scaling(images).std() == pytest.approx(1, abs=1e-4)
    assert scaling.gain[4, 4, 4] / np.median(scaling.gain) == pytest.approx(20, rel=0.1)


def test_voxelwise_scaling_equalizes_deviations_and_bounds_gain_of_constant_voxels():
    deviations = np.repeat([0, 1e-4, 0.05, 0.1, 0.1, 0.1, 0.4, 0.4], 2)[:, None, None]
    images = 1 + deviations * np.random.default_rng(0).standard_normal((200, *SHAPE))
    scaled_deviations = fit_voxel_scaling("voxelwise", images, np.arange(200) % 2, 1)(images).std(axis=0)
    assert scaled_deviations[:4].max() < 0.01
    np.testing.assert_allclose(scaled_deviations[4:], scaled_deviations[-1, 0, 0], rtol=1e-4)


def test_voxel_weighting_gives_both_sides_of_displaced_border_equal_sign():
    rng, labels = np.random.default_rng(0), np.arange(80) % 2
    # After smoothing, the subjects' global offsets dominate a thin change, so single voxels must be tested.
    images = 1 + 0.05 * rng.standard_normal((80, 1, 1, 1)) + 0.02 * rng.standard_normal((80, *SHAPE))
    images[labels == 1, 7] += 0.1
    images[labels == 1, 8] -= 0.1
    scaling = fit_voxel_scaling("centred", images, labels, 0.05)
    assert abs(scaling.gain[7:9]).min() > 10 * np.median(abs(scaling.gain))
    assert (scaling(images)[labels == 1].mean(axis=0)[7:9] < 0).all()
