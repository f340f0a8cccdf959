import nibabel as nib
import numpy as np
import pytest
from nibabel.affines import from_matvec
from nibabel.processing import resample_from_to
from nilearn.datasets import load_mni152_template
from preprocessing.phantoms import (
    build_pose_matrix,
    compute_error_mm,
    make_atrophied_head,
    make_head,
    make_posed_volume,
    write_volume,
)
from preprocessing.preprocessing_run import PreprocessingRun
from scipy import ndimage

from gashap.datasets.synthetic_head import generate_synthetic_head
from gashap.io.images import Volume
from gashap.preprocessing.fsl import affine as fsl_affine
from gashap.spatial.grid import GRID_SHAPE
from gashap.spatial.template import GRID_AFFINE, load_brain_mask, load_template

UNIT_SIZE = (1, 1, 1)
ICBM_2009C_GRID = ((97, 115, 97), from_matvec(2 * np.eye(3), (-96.5, -132.5, -78.5)))


def preprocess_registered_image(image, directory):
    image.to_filename(directory / "a.nii")
    return PreprocessingRun(directory / "a.nii", registered=True)


@pytest.mark.parametrize(
    "grid", [ICBM_2009C_GRID, (GRID_SHAPE, GRID_AFFINE)], ids=["ICBM grid", "template grid"]
)
def test_alignment_check_excludes_icbm_2009_only_if_declared_registered(tmp_path, grid):
    record = preprocess_registered_image(
        resample_from_to(load_mni152_template(), grid, order=1), tmp_path
    ).record
    assert record["status"] == "excluded"
    assert "another MNI space" in record["reason"]
    assert "preprocessing.registered" in record["reason"]
    assert record["image_sha256"]
    assert PreprocessingRun(tmp_path / "a.nii").record["status"] == "ok"


def test_alignment_check_lowers_margin_for_icbm_2009_field_of_view(tmp_path):
    grid = (GRID_SHAPE, GRID_AFFINE)
    icbm_2009 = resample_from_to(load_mni152_template(), grid, order=1).get_fdata()
    blend = nib.Nifti1Image(0.58 * 8000 * icbm_2009 + 0.42 * load_template() * load_brain_mask(), GRID_AFFINE)
    assert preprocess_registered_image(blend, tmp_path).record["status"] == "ok"
    record = preprocess_registered_image(resample_from_to(blend, ICBM_2009C_GRID, order=1), tmp_path).record
    assert "ICBM 2009" in record["reason"]


@pytest.mark.parametrize(
    ("transform", "expected"),
    [
        (build_pose_matrix(shift=(3, 0, 0), size=UNIT_SIZE), "shifted by 3"),
        (build_pose_matrix(shift=(0, 0, 3), size=UNIT_SIZE), "mm off"),
        (build_pose_matrix(pitch=3.5, size=UNIT_SIZE), "rotated by 3"),
        (build_pose_matrix(size=(1.03, 1.03, 1.03)), "scaled by +"),
        (build_pose_matrix(size=(0.97, 0.97, 0.97)), "scaled by -"),
        (build_pose_matrix(size=(1.05, 0.99, 0.99)), "along x"),
    ],
    ids=["shifted", "raised", "rotated", "larger", "smaller", "wider"],
)
def test_alignment_check_excludes_small_affine_deviation(tmp_path, transform, expected):
    record = PreprocessingRun(
        write_volume(make_posed_volume(make_head(), transform), tmp_path / "a.nii"), registered=True
    ).record
    assert record["status"] == "excluded"
    assert expected in record["reason"]


@pytest.mark.parametrize("seed", range(3))
def test_alignment_check_excludes_synthetic_head_only_after_shift(tmp_path, seed):
    rng = np.random.default_rng(seed)
    image = generate_synthetic_head(rng, randomize_pose=False)
    assert preprocess_registered_image(image, tmp_path).record["status"] == "ok"
    direction = rng.standard_normal(3)
    affine = from_matvec(np.eye(3), 3.5 * direction / np.linalg.norm(direction)) @ image.affine
    record = preprocess_registered_image(nib.Nifti1Image(image.dataobj, affine), tmp_path).record
    assert "not in MNI152NLin6Asym space" in record["reason"]
    assert record["offset_mm"] == pytest.approx(3.5, abs=1)


def make_stroke_head():
    """Return a tightly skull-stripped brain that lacks most of its left middle cerebral territory."""
    voxels = make_head() * ndimage.binary_erosion(load_brain_mask())
    voxels[:32, 35:80, 30:62] *= 0.2
    return voxels


@pytest.mark.parametrize("make_voxels", [make_atrophied_head, make_stroke_head])
def test_alignment_check_accepts_atrophy_and_stroke(tmp_path, make_voxels):
    run = PreprocessingRun(
        write_volume(Volume(make_voxels(), GRID_AFFINE), tmp_path / "a.nii"), registered=True
    )
    assert run.record["reason"] == ""


def test_exclusion_reason_names_registered_setting_for_native_scan(tmp_path):
    source = write_volume(
        make_posed_volume(make_head(), build_pose_matrix(15, shift=(5, 30, -20))), tmp_path / "a.nii"
    )
    assert "preprocessing.registered" in PreprocessingRun(source, registered=True).record["reason"]


def test_offset_check_retries_or_excludes_misaligned_fsl_matrix(tmp_path, monkeypatch):
    source = write_volume(make_posed_volume(make_head(), np.eye(4)), tmp_path / "a.nii")
    shifted_matrix = build_pose_matrix(shift=(0, 5, 0), size=UNIT_SIZE)
    monkeypatch.setattr(
        fsl_affine, "generate_flirt_candidates", lambda scan: iter([shifted_matrix, np.eye(4)])
    )
    assert compute_error_mm(PreprocessingRun(source, "fsl").read_matrix(), np.eye(4)) < 0.01
    monkeypatch.setattr(fsl_affine, "generate_flirt_candidates", lambda scan: iter([shifted_matrix]))
    assert "mm off the template" in PreprocessingRun(source, "fsl").record["reason"]
