import hashlib
from dataclasses import astuple, replace

import numpy as np
import pytest
from preprocessing.phantoms import (
    FLUID_INTENSITY,
    build_pose_matrix,
    get_region_mask,
    make_atrophied_head,
    make_head,
    make_posed_volume,
    write_volume,
)
from preprocessing.preprocessing_run import SETTINGS
from scipy import ndimage

from gashap.datasets.synthetic_head import generate_smooth_field
from gashap.io.images import Volume
from gashap.pipeline import scan_files
from gashap.pipeline.stages.preprocess import preprocess_scan
from gashap.preprocessing.morphometry import compute_morphometry
from gashap.preprocessing.regional_volumes import RegionalVolumes
from gashap.spatial.atlas import load_harvard_oxford
from gashap.spatial.grid import GRID_SHAPE, VOXEL_ML
from gashap.spatial.template import load_brain_mask, read_grid_image
from gashap.spatial.zones import get_deep_white_matter_mask, get_interior_mask

MNI_TO_SCAN = build_pose_matrix(pitch=10, yaw=5, shift=(3, -8, 12))
SCAN_TO_MNI = np.linalg.inv(MNI_TO_SCAN)
INDICES = np.indices(GRID_SHAPE, np.float32)


def compute_head_morphometry(voxels):
    return compute_morphometry(make_posed_volume(voxels, MNI_TO_SCAN), SCAN_TO_MNI)


def compute_volumes(result):
    """Return each region's total tissue volume, or a ventricle's fluid volume."""
    atlas = load_harvard_oxford()
    regions = RegionalVolumes(atlas.labels, atlas.ids)
    tissue = result.grey_matter + result.white_matter
    return regions.compute_volumes(tissue, 0 * tissue, result.fluid)


def get_region_index(name):
    return load_harvard_oxford().names.index(name)


def compute_distances(center):
    return np.linalg.norm(INDICES - np.reshape(center, (3, 1, 1, 1)), axis=0)


@pytest.fixture(name="baseline", scope="module")
def compute_baseline():
    return compute_head_morphometry(make_head())


def test_tissue_maps_sum_to_absolute_volume(baseline):
    brain_mask = load_brain_mask()
    total = baseline.grey_matter + baseline.white_matter + baseline.fluid
    expected_ml = 0.9**3 * VOXEL_ML * brain_mask.sum()
    np.testing.assert_allclose(total[brain_mask], np.exp(baseline.log_jacobian[brain_mask]), rtol=1e-5)
    assert VOXEL_ML * total.sum() == pytest.approx(expected_ml, rel=0.01)
    assert baseline.intracranial_volume_ml == pytest.approx(expected_ml)
    assert np.median(baseline.intensity[get_deep_white_matter_mask()]) == pytest.approx(1, abs=0.02)
    for volume in (total, baseline.log_jacobian, baseline.intensity):
        assert volume.dtype == np.float32
        assert not volume[~brain_mask].any()
    assert baseline.quality.get_exclusion_reason() == ""


def test_morphometry_is_deterministic_and_scale_invariant(baseline):
    result = compute_head_morphometry(make_head() / 1024)
    np.testing.assert_array_equal(result.warp.displacement, baseline.warp.displacement)
    np.testing.assert_allclose(result.grey_matter, baseline.grey_matter, atol=1e-3)


def test_registration_recovers_known_deformation_under_other_contrast():
    rng = np.random.default_rng(1)
    inverse = np.array([generate_smooth_field(rng, 7) for _ in range(3)])
    result = compute_head_morphometry(
        ndimage.map_coordinates(make_head(), INDICES + inverse, order=1, mode="nearest") ** 0.8
    )
    displacement = result.warp.displacement[:, get_interior_mask()]
    positions = INDICES[:, get_interior_mask()] + displacement
    residual = displacement + [
        ndimage.map_coordinates(component, positions, order=1) for component in inverse
    ]
    initial_error = np.linalg.norm(inverse[:, get_interior_mask()], axis=0).mean()
    assert np.linalg.norm(residual, axis=0).mean() < 0.25 * initial_error


def test_morphometry_measures_volume_loss_on_correct_side(baseline):
    center = np.array(ndimage.center_of_mass(get_region_mask("Left Hippocampus")))
    weights = np.clip((20 - compute_distances(center)) / 8, 0, 1)
    positions = INDICES + (0.8 ** (-1 / 3) - 1) * weights * (INDICES - center.reshape(3, 1, 1, 1))
    ratios = compute_volumes(
        compute_head_morphometry(ndimage.map_coordinates(make_head(), positions))
    ) / compute_volumes(baseline)
    assert ratios[get_region_index("Left Hippocampus")] == pytest.approx(0.8, abs=0.04)
    assert ratios[get_region_index("Right Hippocampus")] == pytest.approx(1, abs=0.02)


def test_regional_volumes_agree_across_voxel_sizes(baseline):
    scan = make_posed_volume(make_head(), MNI_TO_SCAN)
    upsampling_matrix = np.array([[0.5, 0, 0, -0.25], [0, 1, 0, 0], [0, 0, 0.5, -0.25], [0, 0, 0, 1]])
    upsampled_scan = Volume(scan.voxels.repeat(2, axis=0).repeat(2, axis=2), scan.affine @ upsampling_matrix)
    ratios = compute_volumes(compute_morphometry(upsampled_scan, SCAN_TO_MNI)) / compute_volumes(baseline)
    assert np.median(np.abs(ratios - 1)) < 0.03


def test_morphometry_measures_severe_atrophy_without_exclusion(baseline):
    result = compute_head_morphometry(make_atrophied_head())
    index = get_region_index("Left Lateral Ventricle")
    assert compute_volumes(result)[index] > 3 * compute_volumes(baseline)[index]
    assert result.quality.min_jacobian > 0
    assert result.quality.get_exclusion_reason() == ""


def test_stroke_in_stripped_scan_preserves_contralateral_volumes(baseline):
    result = compute_head_morphometry(
        np.where(compute_distances((20, 55, 42)) < 16, FLUID_INTENSITY, make_head()) * load_brain_mask()
    )
    ratios = compute_volumes(result) / compute_volumes(baseline)
    is_right = np.char.startswith(load_harvard_oxford().names, "Right")
    assert ratios[get_region_index("Left Central Opercular Cortex")] < 0.2
    assert np.median(np.abs(ratios[is_right] - 1)) < 0.03
    assert result.quality.min_jacobian > 0
    assert result.quality.get_exclusion_reason() == ""


@pytest.mark.parametrize("gain", [0, -1], ids=["blank", "inverted contrast"])
def test_qc_excludes_unusable_image_with_finite_results(gain):
    result = compute_head_morphometry(gain * (make_head() - make_head().max()))
    assert "T1 contrast" in result.quality.get_exclusion_reason()
    assert np.isfinite(astuple(result.quality)).all()
    assert np.isfinite([result.grey_matter, result.fluid, result.log_jacobian, result.intensity]).all()


def test_qc_excludes_failed_affine_registration():
    result = compute_morphometry(
        make_posed_volume(make_head(), MNI_TO_SCAN @ build_pose_matrix(yaw=180, size=1, shift=(0, -36, 0))),
        SCAN_TO_MNI,
    )
    assert "does not match the template" in result.quality.get_exclusion_reason()


def test_qc_excludes_low_contrast_to_noise(baseline):
    assert "contrast-to-noise" in replace(baseline.quality, contrast_to_noise=1.5).get_exclusion_reason()


@pytest.mark.parametrize("matrix", [np.eye(3), np.diag([-1.0, 1, 1, 1]), np.full((4, 4), np.nan)])
def test_compute_morphometry_rejects_invalid_matrix(matrix):
    with pytest.raises(ValueError, match="scan_to_mni"):
        compute_morphometry(make_posed_volume(make_head(), MNI_TO_SCAN), matrix)


def test_preprocess_scan_writes_maps_and_includes_them_in_digest(tmp_path):
    scan, stem = make_posed_volume(make_head(), MNI_TO_SCAN), tmp_path / "sub-1"
    record = preprocess_scan(
        write_volume(scan, tmp_path / "a.nii"), None, stem, "builtin", SETTINGS, "morphometry"
    )
    assert record["status"] == "ok"
    assert {path.name.removeprefix(stem.name) for path in tmp_path.glob("sub-1*")} == set(
        scan_files.ALL_SUFFIXES
    )
    assert (
        record["image_sha256"]
        != hashlib.sha256(read_grid_image(f"{stem}{scan_files.IMAGE}").tobytes()).hexdigest()
    )
    suffixes = (*scan_files.TISSUE_MAPS, scan_files.LOG_JACOBIAN, scan_files.FEATURE_MAP)
    map_bytes = b"".join(read_grid_image(f"{stem}{suffix}").tobytes() for suffix in suffixes)
    hashed_bytes = read_grid_image(f"{stem}{scan_files.IMAGE}").tobytes() + hashlib.sha256(map_bytes).digest()
    assert record["image_sha256"] == hashlib.sha256(hashed_bytes).hexdigest()
    channels = read_grid_image(f"{stem}{scan_files.FEATURE_MAP}")[load_brain_mask()]
    assert np.mean(channels[:, 0] + channels[:, 2]) == pytest.approx(1, abs=0.05)  # head size is divided out
