import nibabel as nib
import numpy as np
import pytest
from nibabel.affines import apply_affine
from preprocessing.phantoms import build_pose_matrix, make_head, make_posed_volume, write_volume
from scipy import ndimage

from gashap.datasets.synthetic_head import generate_smooth_field
from gashap.io.images import Volume, read_volume
from gashap.preprocessing.warp import MIN_DETERMINANT, Warp, compute_determinants, remove_folds
from gashap.preprocessing.warp_kernels import compose_update
from gashap.spatial.grid import GRID_SHAPE
from gashap.spatial.template import GRID_AFFINE, load_brain_mask

MNI_TO_SCAN = build_pose_matrix(pitch=15, yaw=-8, shift=(5, -12, 20), size=(0.9, 0.95, 0.85))


@pytest.fixture(name="warp", scope="module")
def create_warp():
    rng = np.random.default_rng(0)
    return Warp(
        np.linalg.inv(MNI_TO_SCAN), np.array([generate_smooth_field(rng, 6) for _ in range(3)], order="C")
    )


def make_displacement(seed, scale):
    rng = np.random.default_rng(seed)
    noise = rng.standard_normal((3, *rng.integers(8, 16, 3)), np.float32)
    return scale * ndimage.gaussian_filter(noise, 1, axes=(1, 2, 3))


def test_resample_volume_matches_scipy(warp):
    positions = np.indices(GRID_SHAPE) + warp.displacement
    expected = ndimage.map_coordinates(make_head(), positions, order=1, mode="nearest")
    scan = make_posed_volume(make_head(), MNI_TO_SCAN)
    np.testing.assert_allclose(warp.resample_volume(scan), expected, atol=0.5)
    np.testing.assert_allclose(
        warp.compute_scan_indices(scan, load_brain_mask()), positions[:, load_brain_mask()], atol=1e-4
    )


@pytest.mark.parametrize("seed", range(4))
def test_compose_update_matches_scipy(seed):
    displacement = make_displacement(seed, 5)
    terms = np.random.default_rng(seed).standard_normal((4, *displacement.shape[1:]), np.float32)
    terms[3] = np.abs(terms[3])
    step = 2 * terms[:3] / (terms[3] + 1.5)
    step *= np.minimum(1, 0.7 / np.linalg.norm(step, axis=0))
    positions = np.indices(step.shape[1:]) + step
    expected = step + [
        ndimage.map_coordinates(component, positions, order=1, mode="nearest") for component in displacement
    ]
    composed = np.empty_like(displacement)
    compose_update(displacement, terms, 2.0, 1.5, 0.7, composed)
    np.testing.assert_allclose(composed, expected, atol=1e-5)


@pytest.mark.parametrize("seed", range(4))
def test_compute_determinants_matches_numpy(seed):
    displacement = make_displacement(seed, 3)
    gradients = np.moveaxis([np.gradient(component) for component in displacement], (0, 1), (3, 4))
    central, minimum = compute_determinants(displacement)
    interior = (slice(1, -1),) * 3
    np.testing.assert_allclose(central[interior], np.linalg.det(gradients + np.eye(3))[interior], atol=1e-4)
    assert (minimum <= central + 1e-5).all()


def test_minimum_determinant_detects_fold_between_adjacent_voxels():
    displacement = np.zeros((3, 8, 8, 8), np.float32)
    displacement[0, 4, 4, 4] = 1.5
    central, minimum = compute_determinants(displacement)
    assert central.min() > 0
    assert minimum.min() == pytest.approx(-0.5)


@pytest.mark.parametrize("seed", range(6))
@pytest.mark.parametrize("scale", [10, 300])
def test_remove_folds_unfolds_any_field(seed, scale):
    displacement = make_displacement(seed, scale)
    assert compute_determinants(displacement)[1].min() < 0
    assert compute_determinants(remove_folds(displacement))[1].min() >= MIN_DETERMINANT


def test_remove_folds_preserves_distant_voxels(warp):
    displacement = 0.5 * warp.displacement
    displacement[0, 10, 10, 10] += 3
    unfolded = remove_folds(displacement)
    assert compute_determinants(unfolded)[1].min() > 0
    np.testing.assert_array_equal(unfolded[:, 20:], displacement[:, 20:])


def test_itk_field_contains_lps_vectors_to_scan(warp, tmp_path):
    warp.build_itk_displacement_field().to_filename(tmp_path / "warp.nii")
    image, index = nib.load(tmp_path / "warp.nii"), (30, 70, 40)
    scan_point = apply_affine(MNI_TO_SCAN @ GRID_AFFINE, index + warp.displacement[:, *index])
    expected = (scan_point - apply_affine(GRID_AFFINE, index)) * [-1, -1, 1]
    assert image.header.get_intent()[0] == "vector"
    np.testing.assert_allclose(image.dataobj[*index, 0], expected, atol=1e-4)


def test_simpleitk_applies_itk_field(warp, tmp_path):
    sitk = pytest.importorskip("SimpleITK")
    scan = make_posed_volume(make_head(), MNI_TO_SCAN)
    # Stored with permuted and flipped axes, as scanners do.
    stored = nib.Nifti1Image(scan.voxels, scan.affine).as_reoriented([[2, 1], [0, -1], [1, 1]])
    path = write_volume(Volume(np.asarray(stored.dataobj), stored.affine), tmp_path / "scan.nii")
    warp.build_itk_displacement_field().to_filename(tmp_path / "warp.nii")
    field = sitk.ReadImage(tmp_path / "warp.nii", sitk.sitkVectorFloat64)
    transform = sitk.DisplacementFieldTransform(sitk.Image(field))
    resampled = sitk.GetArrayFromImage(
        sitk.Resample(sitk.ReadImage(path), field, transform, sitk.sitkLinear)
    ).T
    interior = ndimage.binary_erosion(load_brain_mask(), iterations=4)  # ITK does not replicate edge voxels
    np.testing.assert_allclose(
        resampled[interior], warp.resample_volume(read_volume(path))[interior], atol=0.5
    )
