import nibabel as nib
import numpy as np
import pytest
from nibabel.processing import resample_to_output
from preprocessing.preprocessing_run import SETTINGS
from scipy import ndimage

from gashap.pipeline.scan_files import FEATURE_MAP
from gashap.pipeline.stages.preprocess import preprocess_scan
from gashap.spatial.grid import GRID_SHAPE
from gashap.spatial.template import GRID_AFFINE, load_brain_mask, load_template, read_grid_image

LEFT_MASK = np.arange(GRID_SHAPE[0])[:, None, None] < GRID_SHAPE[0] // 2


def build_grey_matter():
    """Return a smooth map that is twice as high on the left."""
    is_grey = load_brain_mask() & (abs(load_template() - 5500) < 800)
    return ndimage.gaussian_filter(is_grey * (0.4 + 0.4 * LEFT_MASK), 1.5).astype(np.float32)


def preprocess_map(image, directory):
    image.to_filename(directory / "map.nii")
    return preprocess_scan(
        directory / "map.nii", None, directory / "sub-1", "builtin", SETTINGS, "precomputed"
    )


def test_precomputed_map_keeps_values_and_laterality_from_spm_grid(tmp_path):
    expected = build_grey_matter()
    spm_image = resample_to_output(nib.Nifti1Image(expected, GRID_AFFINE), 1.5).as_reoriented(
        [[0, -1], [1, 1], [2, 1]]
    )
    voxels = np.where(spm_image.get_fdata() > 1e-3, spm_image.get_fdata(), np.nan)
    assert preprocess_map(nib.Nifti1Image(voxels, spm_image.affine), tmp_path)["status"] == "ok"
    np.testing.assert_allclose(
        read_grid_image(f"{tmp_path}/sub-1{FEATURE_MAP}"), expected * load_brain_mask(), atol=0.04
    )


@pytest.mark.parametrize(
    ("build_voxels", "shift_mm", "reason"),
    [
        (load_template, 0, "of the map lies in the MNI brain"),
        (build_grey_matter, 12, "better when moved"),
        (lambda: build_grey_matter() * LEFT_MASK, 0, "the map covers only"),
    ],
)
def test_qc_excludes_whole_head_displaced_map_and_partial_map(tmp_path, build_voxels, shift_mm, reason):
    affine = nib.affines.from_matvec(np.eye(3), [0, shift_mm, 0]) @ GRID_AFFINE
    record = preprocess_map(nib.Nifti1Image(build_voxels(), affine), tmp_path)
    assert record["status"] == "excluded"
    assert reason in record["reason"]
