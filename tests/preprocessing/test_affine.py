import numpy as np
import pytest
from nibabel.affines import from_matvec
from preprocessing.phantoms import (
    FLUID_INTENSITY,
    build_pose_matrix,
    compute_error_mm,
    make_darkened_head,
    make_head,
    make_posed_volume,
)
from preprocessing.preprocessing_run import SETTINGS
from scipy import ndimage

from gashap.io.images import Volume
from gashap.preprocessing import affine
from gashap.preprocessing.registration import select_best_registration
from gashap.spatial.grid import GRID_SHAPE
from gashap.spatial.template import GRID_AFFINE, load_brain_mask
from gashap.spatial.zones import dilate_mask, get_lateral_ventricle_mask

POSE = build_pose_matrix(-15, 4, 6, shift=(3, 20, -10), size=(0.86, 0.95, 0.9))


def compute_first_candidate(scan):
    return next(affine.generate_affine_candidates(scan))


@pytest.mark.parametrize("seed", range(5))
def test_registration_recovers_random_pose_scale_and_origin(seed):
    rng = np.random.default_rng(seed)
    mni_to_scan = build_pose_matrix(
        *rng.uniform(-1, 1, 3) * (40, 20, 20), rng.uniform(-100, 100, 3), rng.uniform(0.8, 1.02, 3)
    )
    scan = make_posed_volume(make_head(), mni_to_scan)
    assert compute_error_mm(compute_first_candidate(scan), mni_to_scan) < 0.6


def test_registration_recovers_tilted_head_in_thick_slices():
    mni_to_scan = build_pose_matrix(30, -10, 10)
    scan_affine = from_matvec(np.diag([1.5, 1.5, 4]), [-100, -130, -110])
    voxels = ndimage.affine_transform(
        make_head(),
        np.linalg.inv(mni_to_scan @ GRID_AFFINE) @ scan_affine,
        output_shape=(135, 160, 55),
        order=1,
    )
    assert compute_error_mm(compute_first_candidate(Volume(voxels, scan_affine)), mni_to_scan) < 1


def test_registration_ignores_neck_and_shoulders():
    voxels = np.pad(make_head(), ((30, 30), (0, 0), (90, 0)))
    voxels[50:100, 20:75, :90] = voxels[:, 10:85, :40] = 6000
    scan = Volume(voxels, POSE @ GRID_AFFINE @ from_matvec(np.eye(3), [-30, 0, -90]))
    assert compute_error_mm(compute_first_candidate(scan), POSE) < 0.6


@pytest.mark.parametrize(
    "add_artifact",
    [
        pytest.param(lambda voxels: voxels * load_brain_mask(), id="skull-stripped"),
        pytest.param(
            lambda voxels: voxels * np.geomspace(0.4, 2.5, GRID_SHAPE[1])[:, None], id="strong bias"
        ),
        pytest.param(lambda voxels: np.where(voxels == voxels.max(), 1e30, voxels), id="spike"),
    ],
)
def test_registration_tolerates_image_artifacts(add_artifact):
    scan = make_posed_volume(add_artifact(make_head()), POSE)
    assert compute_error_mm(compute_first_candidate(scan), POSE) < 0.6


def test_retry_recovers_pose_outside_initial_poses(monkeypatch):
    monkeypatch.setattr(affine, "UPRIGHT_POSES", [])
    mni_to_scan = build_pose_matrix(-45, 25, 25)
    scan = make_posed_volume(make_head(), mni_to_scan)
    candidates = list(affine.generate_affine_candidates(scan))
    assert select_best_registration(scan, candidates[:1], SETTINGS).exclusion_reason
    registration = select_best_registration(scan, candidates, SETTINGS)
    assert not registration.exclusion_reason
    assert compute_error_mm(registration.scan_to_mni, mni_to_scan) < 0.6


def test_registration_changes_little_with_lesions():
    baseline_matrix = np.linalg.inv(compute_first_candidate(make_posed_volume(make_head(), POSE)))
    for voxels, max_error_mm in [
        (np.where(dilate_mask(get_lateral_ventricle_mask(), 4), FLUID_INTENSITY, make_head()), 0.03),
        (make_darkened_head("Left Hippocampus"), 0.03),
        (make_darkened_head("Left Frontal Pole"), 0.2),
    ]:
        scan = make_posed_volume(voxels, POSE)
        assert compute_error_mm(compute_first_candidate(scan), baseline_matrix) < max_error_mm
