import errno
import hashlib
import os
import subprocess
import sys

import nibabel as nib
import numpy as np
import pytest
from PIL import Image
from preprocessing.phantoms import (
    build_pose_matrix,
    compute_error_mm,
    make_atrophied_head,
    make_darkened_head,
    make_head,
    make_posed_volume,
    write_volume,
)
from preprocessing.preprocessing_run import SETTINGS, PreprocessingRun

from gashap.errors import GashapError
from gashap.io.images import Volume
from gashap.io.scans import read_scan
from gashap.io.storage import read_json
from gashap.pipeline import scan_files
from gashap.preprocessing import affine
from gashap.preprocessing.quality_control import picture
from gashap.preprocessing.registration import select_best_registration
from gashap.preprocessing.scan import preprocess_volume
from gashap.spatial.grid import GRID_SHAPE
from gashap.spatial.template import GRID_AFFINE, load_brain_mask

POSE = build_pose_matrix(-12, 3, 5, shift=(100, -20, 30))
EXPECTED_SUFFIXES = {scan_files.IMAGE, scan_files.MATRIX, scan_files.PICTURE, scan_files.RECORD}


@pytest.fixture(name="reduced_retry_poses")
def reduce_retry_poses(monkeypatch):
    monkeypatch.setattr(affine, "RETRY_POSES", affine.RETRY_POSES[::40])


def test_preprocess_scan_writes_all_files_deterministically(tmp_path):
    source = write_volume(
        make_posed_volume(make_darkened_head("Left Hippocampus"), POSE), tmp_path / "a scan.nii"
    )
    run = PreprocessingRun(source)
    image = run.read_image()
    assert run.list_suffixes() == EXPECTED_SUFFIXES
    assert read_json(f"{run.stem}{scan_files.RECORD}") == run.record
    assert (run.record["status"], run.record["reason"], run.record["preprocessor"]) == ("ok", "", "builtin")
    assert run.record["determinant"] == pytest.approx(0.9**-3, rel=0.03)
    assert run.record["image_sha256"] == hashlib.sha256(image.tobytes()).hexdigest()
    assert (image.shape, image.dtype) == (GRID_SHAPE, np.float32)
    assert not image[~load_brain_mask()].any()
    assert compute_error_mm(run.read_matrix(), POSE) < 0.6
    assert run.find_darker_hippocampus() == "left"
    assert PreprocessingRun(source).record == run.record


def test_preprocess_scan_preserves_laterality_of_analyze_pair(tmp_path):
    anterior_superior_left = make_darkened_head("Left Hippocampus").transpose(1, 2, 0)[:, :, ::-1, None]
    nib.AnalyzeImage(anterior_superior_left, np.diag([1.8, 1.8, 1.8, 1])).to_filename(tmp_path / "a.img")
    run = PreprocessingRun(tmp_path / "a.img", orientation="ASL")
    assert run.record["status"] == "ok"
    assert run.find_darker_hippocampus() == "left"


def test_registered_scan_keeps_identity_matrix_and_undergoes_qc(tmp_path):
    coarse_scan = Volume(
        make_darkened_head("Right Hippocampus")[::-2, ::2, ::2], GRID_AFFINE @ np.diag([-2, 2, 2, 1])
    )
    coarse_scan.affine[0, 3] = 90
    run = PreprocessingRun(write_volume(coarse_scan, tmp_path / "a.nii"), registered=True)
    assert run.record["status"] == "ok"
    np.testing.assert_array_equal(run.read_matrix(), np.eye(4))
    assert run.find_darker_hippocampus() == "right"

    run = PreprocessingRun(
        write_volume(
            make_posed_volume(make_head(), build_pose_matrix(15, shift=(0, 10, 0))), tmp_path / "a.nii"
        ),
        registered=True,
    )
    assert "does not match" in run.record["reason"]


def test_qc_accepts_severe_atrophy(tmp_path):
    run = PreprocessingRun(write_volume(make_posed_volume(make_atrophied_head(), POSE), tmp_path / "a.nii"))
    assert run.record["status"] == "ok"
    assert compute_error_mm(run.read_matrix(), POSE) < 2


def test_preprocess_scan_writes_derivatives_for_noise_but_not_for_unreadable_file(
    tmp_path, reduced_retry_poses
):
    source = write_volume(
        make_posed_volume(np.random.default_rng(0).random(GRID_SHAPE), POSE), tmp_path / "a.nii"
    )
    run = PreprocessingRun(source)
    assert run.record["status"] == "excluded"
    assert "does not match a T1 brain" in run.record["reason"]
    assert run.list_suffixes() == EXPECTED_SUFFIXES

    os.truncate(source, 5000)
    for path in tmp_path.rglob("sub-1_*"):
        path.unlink()
    run = PreprocessingRun(source)
    assert (run.record["status"], run.record["image_sha256"]) == ("excluded", None)
    assert "truncated" in run.record["reason"]
    assert run.list_suffixes() == {scan_files.RECORD}


def test_qc_detects_anterior_posterior_flip_in_header(tmp_path, reduced_retry_poses):
    run = PreprocessingRun(
        write_volume(
            make_posed_volume(make_head()[:, ::-1] * load_brain_mask()[:, ::-1], POSE), tmp_path / "a.nii"
        )
    )
    assert "left and right cannot be trusted" in run.record["reason"]


@pytest.mark.parametrize(
    ("add_defect", "mni_to_scan", "message"),
    [
        (lambda voxels: np.where(load_brain_mask(), 9000 - voxels, voxels), POSE, "does not match"),
        (lambda voxels: np.where(load_brain_mask(), 6000, voxels), POSE, "the inside does not match"),
        (lambda voxels: voxels[:, :, :66], POSE, "outside the field of view"),
        (lambda voxels: voxels * (np.abs(np.arange(GRID_SHAPE[0]) - 55) > 3), POSE, "blank"),
        (lambda voxels: voxels - 5500, POSE, "negative"),
        (lambda voxels: voxels, build_pose_matrix(size=(0.6, 0.6, 0.6)), "implausible size"),
        (lambda voxels: voxels, build_pose_matrix(size=(0.7, 1.1, 0.9)), "implausible size or shape"),
    ],
    ids=["other contrast", "featureless", "cut off", "blank slab", "z-scored", "tiny", "stretched"],
)
def test_qc_reports_specific_reason_for_each_defect(add_defect, mni_to_scan, message):
    assert (
        message
        in select_best_registration(
            make_posed_volume(add_defect(make_head()), mni_to_scan), [np.linalg.inv(mni_to_scan)], SETTINGS
        ).exclusion_reason
    )


@pytest.mark.parametrize("seed", range(6))
def test_preprocess_scan_excludes_random_voxels_without_raising(tmp_path, reduced_retry_poses, seed):
    rng = np.random.default_rng(seed)
    shape = rng.integers(10, 30, 3)
    voxels = rng.standard_normal(shape) * 10.0 ** rng.integers(-40, 37, shape if seed % 2 else 1)
    voxels[rng.random(shape) > rng.choice([0.002, 0.5, 1])] = 0
    mni_to_scan = build_pose_matrix(*rng.uniform(-180, 180, 3), size=rng.choice([0.06, 1, 4.5], 3))
    run = PreprocessingRun(write_volume(make_posed_volume(voxels, mni_to_scan), tmp_path / "a.nii"))
    assert run.record["status"] == "excluded"
    assert np.isfinite(run.read_image()).all()


def test_preprocess_scan_raises_on_full_disk_and_writes_no_record(tmp_path, monkeypatch):
    def raise_disk_full(*arguments):
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    source = write_volume(make_posed_volume(make_head(), np.eye(4)), tmp_path / "a.nii")
    monkeypatch.setattr(Image.Image, "save", raise_disk_full)
    with pytest.raises(GashapError, match="disk is full"):
        PreprocessingRun(source, registered=True)
    assert not list(tmp_path.rglob(f"*{scan_files.RECORD}"))


def test_qc_picture_draws_outlines_in_neurological_orientation(tmp_path):
    voxels = make_head()
    voxels[: GRID_SHAPE[0] // 2] *= 0.3
    picture.draw_qc_picture(make_posed_volume(voxels, np.eye(4)), np.eye(4), ["caption"], {}).save(
        tmp_path / "a.png"
    )
    with Image.open(tmp_path / "a.png") as image:
        pixels = np.asarray(image)
    axial = pixels[picture.CAPTION_HEIGHT :][
        : picture.CELL_SIZE, 2 * picture.CELL_SIZE : 3 * picture.CELL_SIZE
    ]
    left, right = np.hsplit(np.where(axial <= picture.WHITE_INDEX, axial, 0), 2)
    assert left.mean() < right.mean() / 2
    assert {picture.BRAIN_OUTLINE_INDEX, picture.VENTRICLE_OUTLINE_INDEX} <= set(axial.flat)


def test_preprocess_volume_matches_stage_outputs_and_writes_no_files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    source = write_volume(make_posed_volume(make_head(), POSE), tmp_path / "a.nii")
    result = preprocess_volume(read_scan(source), SETTINGS, scan_name="sub-1")
    assert list(tmp_path.iterdir()) == [source]
    run = PreprocessingRun(source)
    assert result.qc_record == run.record
    assert result.morphometry is None
    np.testing.assert_array_equal(result.image, run.read_image())
    np.testing.assert_allclose(result.scan_to_mni, run.read_matrix(), atol=1e-8)
    with Image.open(f"{run.stem}{scan_files.PICTURE}") as stored_picture:
        np.testing.assert_array_equal(result.qc_picture, stored_picture)


def test_builtin_affine_preprocessing_imports_neither_numba_nor_nipype(tmp_path):
    source = write_volume(make_posed_volume(make_head(), POSE), tmp_path / "a.nii")
    code = (
        "import sys\n"
        "from gashap.config.inputs import PreprocessingSettings\n"
        "from gashap.pipeline.stages.preprocess import preprocess_scan\n"
        "record = preprocess_scan(sys.argv[1], None, sys.argv[2], 'builtin', PreprocessingSettings())\n"
        "assert record['status'] == 'ok' and not {'numba', 'nipype'} & set(sys.modules)"
    )
    subprocess.run([sys.executable, "-c", code, source, tmp_path / "sub-1"], check=True)
