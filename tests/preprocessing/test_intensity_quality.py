from functools import cache

import numpy as np
import pytest
from nibabel.processing import resample_from_to
from nilearn.datasets import load_mni152_gm_template, load_mni152_wm_template
from preprocessing.phantoms import build_pose_matrix, make_head, make_posed_volume, write_volume
from preprocessing.preprocessing_run import PreprocessingRun
from scipy import ndimage

from gashap.datasets.synthetic_head import generate_smooth_field
from gashap.preprocessing import affine
from gashap.spatial.atlas import load_harvard_oxford
from gashap.spatial.grid import GRID_SHAPE
from gashap.spatial.template import GRID_AFFINE, load_brain_mask
from gashap.spatial.zones import dilate_mask, get_lateral_ventricle_mask


@cache
def load_tissue_maps():
    grey, white = (
        resample_from_to(load_map(), (GRID_SHAPE, GRID_AFFINE), order=1).get_fdata(dtype=np.float32)
        for load_map in (load_mni152_gm_template, load_mni152_wm_template)
    )
    return {"csf": np.clip(load_brain_mask() - grey - white, 0, 1), "grey": grey, "white": white}


def make_tissue_map(tissue, form):
    voxels = load_tissue_maps()[tissue]
    if form == "0-255":
        return np.rint(255 * voxels)
    if form == "modulated and smoothed":
        jacobian = np.exp(0.15 * generate_smooth_field(np.random.default_rng(0), 9))
        return ndimage.gaussian_filter(voxels * jacobian, 1.7)
    return voxels


def preprocess_voxels(voxels, directory, registered=True, **settings):
    transform = np.eye(4) if registered else build_pose_matrix(-10, shift=(5, 20, 0))
    return PreprocessingRun(
        write_volume(make_posed_volume(voxels, transform), directory / "a.nii"),
        registered=registered,
        **settings,
    )


def assert_rejected(run, expected_reason):
    """Assert an exclusion without `image_sha256`, which cannot be overruled."""
    assert (run.record["status"], run.record["image_sha256"]) == ("excluded", None)
    assert expected_reason in run.record["reason"]


@pytest.mark.parametrize("registered", [True, False])
@pytest.mark.parametrize("form", ["probability", "modulated and smoothed"])
def test_qc_rejects_white_matter_map(tmp_path, form, registered):
    assert_rejected(
        preprocess_voxels(make_tissue_map("white", form), tmp_path, registered), "white-matter map"
    )


@pytest.mark.parametrize("form", ["probability", "0-255", "modulated and smoothed"])
@pytest.mark.parametrize("tissue", ["grey", "csf"])
def test_qc_rejects_grey_matter_or_csf_map_and_preserves_values(tmp_path, tissue, form):
    voxels = make_tissue_map(tissue, form)
    run = preprocess_voxels(voxels, tmp_path)
    assert_rejected(run, "grey-matter or CSF map")
    np.testing.assert_allclose(run.read_image(), voxels * load_brain_mask(), atol=1e-5)


def test_qc_rejects_grey_matter_map_after_registration(tmp_path, monkeypatch):
    monkeypatch.setattr(affine, "RETRY_POSES", affine.RETRY_POSES[::40])
    run = preprocess_voxels(make_tissue_map("grey", "modulated and smoothed"), tmp_path, registered=False)
    assert_rejected(run, "grey-matter or CSF map")


@pytest.mark.parametrize("kind", ["tissues", "interpolated tissues", "atlas"])
def test_qc_rejects_label_image(tmp_path, kind):
    labels = load_brain_mask() * (1.0 + np.argmax(list(load_tissue_maps().values()), axis=0))
    if kind == "interpolated tissues":
        labels = ndimage.shift(labels, 0.3, order=1)
    assert_rejected(
        preprocess_voxels(load_harvard_oxford().labels if kind == "atlas" else labels, tmp_path),
        "label image",
    )


def test_qc_accepts_constant_white_matter(tmp_path):
    voxels = make_head()
    voxels[(voxels > 6600) & (voxels < 8000)] = 7200
    assert preprocess_voxels(voxels, tmp_path).record["reason"] == ""


def test_qc_allows_clipping_only_for_spikes(tmp_path):
    voxels = make_head()
    voxels[40, 50, 60] = 1e5
    run = preprocess_voxels(voxels, tmp_path)
    assert (run.record["status"], run.read_image().max()) == ("ok", 5)
    voxels[get_lateral_ventricle_mask()] += 5e4
    assert_rejected(preprocess_voxels(voxels, tmp_path), "clipped")


def test_qc_rejects_clipped_z_scored_scan(tmp_path):
    assert_rejected(
        preprocess_voxels(np.where(dilate_mask(load_brain_mask(), 1), make_head() - 6500, 0), tmp_path),
        "z-scoring",
    )


def test_excluded_t1_scan_keeps_image_digest(tmp_path):
    for voxels, min_correlation in ((make_head()[:, :, :60], 0.5), (make_head(), 0.999)):
        record = preprocess_voxels(voxels, tmp_path, min_correlation=min_correlation).record
        assert record["status"] == "excluded"
        assert record["image_sha256"]


def test_qc_excludes_saturated_white_matter_but_not_fat(tmp_path):
    assert "saturated" in preprocess_voxels(np.minimum(make_head(), 7300), tmp_path).record["reason"]
    voxels = np.minimum(np.where(dilate_mask(load_brain_mask(), 3), 1, 3) * make_head(), 9000)
    assert preprocess_voxels(voxels, tmp_path).record["reason"] == ""
