"""Volumes are measured from the output intensities of phantoms, never from the solver's reported values."""

import numpy as np
import pytest
from scipy import ndimage

from gashap.datasets.atrophy import AtrophySimulationError, simulate_atrophy
from gashap.datasets.fluid import estimate_fluid_mask
from gashap.datasets.warping import compute_min_jacobian
from gashap.io.images import Volume

SKULL, CSF, WHITE_MATTER, VENTRICLE, NUCLEUS, ADJACENT_NUCLEUS, CORTEX, ADJACENT_CORTEX = range(1, 9)
TISSUE_LABELS = (WHITE_MATTER, NUCLEUS, ADJACENT_NUCLEUS, CORTEX, ADJACENT_CORTEX)
INTENSITIES = np.array([0, 150, 25, 100, 25, 70, 70, 70, 70], np.float32)


def make_labels(voxel_size=(2.0, 2.0, 2.0)):
    """Build a spherical phantom with a 4 mm cortex, and two nuclei beside a ventricle."""
    x, y, z = np.meshgrid(*(np.arange(-35, 36, size) for size in voxel_size), indexing="ij")
    radius = np.sqrt(x**2 + y**2 + z**2)
    labels = np.select(
        [radius < 22, radius < 26, radius < 29, radius < 33], [WHITE_MATTER, ADJACENT_CORTEX, CSF, SKULL]
    )
    labels[(labels == ADJACENT_CORTEX) & (z > 14)] = CORTEX
    for label, center_x, center_y in ((ADJACENT_NUCLEUS, 6, -11), (NUCLEUS, 6, 0), (VENTRICLE, -6, 0)):
        labels[(x - center_x) ** 2 + (y - center_y) ** 2 + z**2 < 7.5**2] = label
    return labels


def deform_image(image, labels, changes, shift=(0, 0, 0), voxel_size=(2.0, 2.0, 2.0), pass_labels=True):
    prescribed_change = np.zeros(labels.shape)
    for label, change in changes.items():
        prescribed_change[labels == label] = change
    return simulate_atrophy(
        Volume(image.astype(np.float32), np.diag([*voxel_size, 1])),
        prescribed_change,
        np.isin(labels, TISSUE_LABELS),
        np.isin(labels, (CSF, VENTRICLE)),
        shift,
        labels if pass_labels else None,
    )


def measure_volume_change(mask, labels, changes, *arguments, **options):
    """Deform an image of `mask`, and compare the integral of its intensity with the mask's volume."""
    image = mask.astype(np.float32)
    # Two distant voxels widen the intensity range, so that the output is not clipped near the mask.
    image[0, 0, 0], image[-1, -1, -1] = -1, 2
    result = deform_image(image, labels, changes, *arguments, **options)
    return result.volume.voxels[2:-2, 2:-2, 2:-2].sum() / mask.sum() - 1, result


@pytest.mark.parametrize("seed", range(6))
def test_simulate_atrophy_reaches_random_change_and_preserves_adjacent_volume(seed):
    rng = np.random.default_rng(seed)
    target, adjacent, sign = [
        (NUCLEUS, ADJACENT_NUCLEUS, -1),
        (CORTEX, ADJACENT_CORTEX, -1),
        (VENTRICLE, NUCLEUS, 1),
    ][seed % 3]
    voxel_size = rng.uniform(1.8, 2.6, 3)
    labels = make_labels(voxel_size)
    change = sign * rng.uniform(0.08, 0.3)
    arguments = (labels, {target: change}, rng.uniform(-0.5, 0.5, 3), voxel_size)

    target_change, result = measure_volume_change(labels == target, *arguments, pass_labels=seed < 3)
    adjacent_change, _ = measure_volume_change(labels == adjacent, *arguments, pass_labels=seed < 3)

    assert target_change == pytest.approx(change, rel=0.1)
    assert abs(adjacent_change) < 0.02
    assert result.target_change == pytest.approx(target_change, abs=0.002)
    assert result.reached_change[labels == adjacent].mean() == pytest.approx(adjacent_change, abs=0.002)
    if seed < 3:
        assert abs(adjacent_change) - 0.002 < abs(result.other_tissue_change) < 0.02


def test_simulate_atrophy_reaches_simultaneous_loss_and_growth():
    labels, changes = make_labels(), {NUCLEUS: -0.25, CORTEX: -0.1, VENTRICLE: 0.3}
    for label, change in changes.items():
        assert measure_volume_change(labels == label, labels, changes)[0] == pytest.approx(change, rel=0.1)


def test_simulate_atrophy_keeps_jacobian_positive_and_skull_fixed():
    labels = make_labels()
    grid = np.indices(labels.shape)
    changes = {NUCLEUS: -0.3, CORTEX: -0.25}
    # A deformed coordinate ramp holds the coordinate that each output voxel sampled.
    sampled_coordinates = np.stack([deform_image(ramp, labels, changes).volume.voxels for ramp in grid])
    jacobians = np.linalg.det(np.moveaxis(np.gradient(sampled_coordinates, axis=(1, 2, 3)), (0, 1), (-1, -2)))

    assert jacobians.min() > 0.2
    assert jacobians[labels == NUCLEUS].mean() > 1.2
    assert np.abs(sampled_coordinates - grid)[:, labels <= SKULL].max() < 1e-3


def test_min_jacobian_detects_fold_between_adjacent_voxels():
    displacement = np.zeros((3, 7, 7, 7), np.float32)
    displacement[1, 3, 3, 3] = 1.25
    assert compute_min_jacobian(displacement) == pytest.approx(-0.25)


@pytest.mark.parametrize("shift", [(0, 0, 0), (0.5, -0.5, 0.2), (-0.3, 0.1, -1e-9)])
def test_simulate_atrophy_interpolates_control_and_case_identically(shift):
    labels = make_labels()
    noise = np.random.default_rng(0).uniform(0, 100, labels.shape).astype(np.float32)
    original = noise.copy()
    coordinates = np.indices(labels.shape) + np.reshape(shift, (3, 1, 1, 1))
    expected = ndimage.map_coordinates(noise, coordinates, mode="mirror").clip(noise.min(), noise.max())

    control = deform_image(noise, labels, {}, shift)
    case = deform_image(noise, labels, {NUCLEUS: -0.2}, shift)

    np.testing.assert_allclose(control.volume.voxels, expected, atol=0.01)
    np.testing.assert_allclose(case.volume.voxels[labels == 0], expected[labels == 0], atol=0.01)
    np.testing.assert_array_equal(noise, original)
    assert (control.target_change, control.other_tissue_change) == (0, 0)


def test_simulate_atrophy_rejects_change_without_fluid():
    labels = make_labels((3.0, 3.0, 3.0))
    labels[np.isin(labels, (CSF, VENTRICLE, WHITE_MATTER))] = SKULL
    volume = Volume(INTENSITIES[labels], np.diag([3.0, 3, 3, 1]))
    with pytest.raises(AtrophySimulationError, match="cannot be reached"):
        simulate_atrophy(volume, -0.9 * (labels == NUCLEUS), labels > SKULL, labels < 0)


@pytest.mark.parametrize(
    ("overrides", "message"),
    [
        ({"prescribed_change": np.full((8, 8, 8), -20.0)}, "greater than -1"),
        ({"prescribed_change": np.full((8, 8, 8), np.nan)}, "finite"),
        ({"tissue_mask": np.zeros((8, 8, 8))}, "512 voxels outside"),
        ({"fluid_mask": np.ones((8, 8, 8))}, "overlap in 512"),
        ({"fluid_mask": np.zeros((8, 8, 9))}, "fluid_mask has shape"),
        ({"shift_voxels": (0, 0, 0.6)}, "shift_voxels"),
        ({"labels": np.ones((8, 8, 8))}, "labels must be integers"),
    ],
)
def test_simulate_atrophy_rejects_invalid_argument(overrides, message):
    ones = np.ones((8, 8, 8))
    arguments = {"prescribed_change": -0.2 * ones, "tissue_mask": ones, "fluid_mask": 0 * ones}
    with pytest.raises(ValueError, match=message):
        simulate_atrophy(Volume(ones, np.eye(4)), **arguments | overrides)


def test_estimate_fluid_mask_finds_csf_under_bias_field():
    labels = make_labels()
    bias = np.linspace(0.6, 1.4, len(labels), dtype=np.float32)[:, None, None]
    brain_mask = labels >= WHITE_MATTER
    fluid_mask = estimate_fluid_mask(Volume(INTENSITIES[labels] * bias, np.diag([2.0, 2, 2, 1])), brain_mask)

    expected = (labels == VENTRICLE) | ((labels == CSF) & ndimage.binary_dilation(brain_mask))
    np.testing.assert_array_equal(fluid_mask, expected)
