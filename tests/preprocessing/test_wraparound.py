import nibabel as nib
import numpy as np
import pytest
from file_io.dicom_series import write_dicom_series
from preprocessing.phantoms import make_head
from preprocessing.preprocessing_run import PreprocessingRun
from scipy import ndimage

from gashap.io.images import Volume
from gashap.preprocessing.wraparound import repair_wraparound
from gashap.spatial.template import GRID_AFFINE, load_brain_mask

WHITE_MATTER_INTENSITY = 7200


def make_integer_head(white_matter_level):
    return np.rint(make_head() * (white_matter_level / WHITE_MATTER_INTENSITY)).astype(np.int64)


def preprocess_stored_voxels(voxels, directory, slope=1.0):
    image = nib.Nifti1Image(voxels, GRID_AFFINE)
    image.header.set_slope_inter(slope, 0)
    image.to_filename(directory / "a.nii")
    return PreprocessingRun(directory / "a.nii", registered=True)


@pytest.mark.parametrize(
    ("level", "integer_type", "stored_type", "slope"),
    [
        (29500, "i2", "i2", 1),
        (29500, "i2", "i2", 0.037),
        (29500, "i2", "f4", 1),
        (40000, "i2", "i2", 1),
        (115, "i1", "i1", 1),
    ],
    ids=["int16", "scale factor", "float", "most tissue", "int8"],
)
def test_repair_restores_wrapped_nifti_image(tmp_path, level, integer_type, stored_type, slope):
    intensities = make_integer_head(level)
    expected = preprocess_stored_voxels(intensities.astype("u2"), tmp_path).read_image()
    wrapped = intensities.astype(integer_type)
    run = preprocess_stored_voxels(wrapped.astype(stored_type), tmp_path, slope)
    np.testing.assert_allclose(run.read_image(), expected, atol=1e-3)
    assert run.record["status"] == "ok"
    assert run.record["repaired_voxel_count"] == (wrapped < 0).sum()


def test_repair_restores_wrapped_dicom_series(tmp_path):
    intensities = make_integer_head(29500)
    expected = PreprocessingRun(
        write_dicom_series(tmp_path / "intact", intensities), registered=True
    ).read_image()
    run = PreprocessingRun(
        write_dicom_series(tmp_path / "wrapped", intensities, is_signed=True), registered=True
    )
    np.testing.assert_array_equal(run.read_image(), expected)
    assert run.record["repaired_voxel_count"] == (intensities > 32767).sum()


@pytest.mark.parametrize("kind", ["interpolated", "uint8"])
def test_qc_excludes_irreparable_wraparound(tmp_path, kind):
    if kind == "uint8":
        voxels = make_integer_head(235).astype("u1")
    else:
        voxels = ndimage.shift(make_integer_head(29500).astype("i2").astype("f4"), 0.4, order=1)
    record = preprocess_stored_voxels(voxels, tmp_path).record
    assert record["status"] == "excluded"
    assert "wrapped around" in record["reason"]


def repair_voxels(voxels):
    return repair_wraparound(Volume(voxels.astype(np.float32), GRID_AFFINE))[0].voxels


@pytest.mark.parametrize("seed", range(4))
def test_repair_restores_any_level_and_keeps_padding_and_ringing(seed):
    rng = np.random.default_rng(seed)
    intensities = make_integer_head(rng.uniform(28000, 38000))
    intensities[:3] = rng.integers(-500, 500, intensities[:3].shape)
    intensities[-3:] = -32768
    expected = np.where(intensities == 32768, -32768, intensities)  # indistinguishable from the padding value
    np.testing.assert_array_equal(repair_voxels(intensities.astype("i2")), expected)


@pytest.mark.parametrize("seed", range(2))
def test_repair_preserves_valid_negative_values(seed):
    rng = np.random.default_rng(seed)
    brain_mask, voxels = (
        load_brain_mask(),
        np.minimum(make_integer_head(rng.uniform(25000, 31000)), 32767).astype("f4"),
    )
    padded = np.where(brain_mask, voxels, -32768)
    images = {
        "ringing": ndimage.shift(voxels * brain_mask, rng.uniform(0.2, 0.8, 3), order=3),
        "padding": padded,
        "interpolated padding": ndimage.shift(padded, 0.3, order=1, mode="nearest"),
        "z-scored": (voxels - voxels.mean()) / voxels.std(),
        "signed full range": 2 * voxels - 32768,
        "MP2RAGE background": np.where(
            brain_mask, voxels / 32767 - 0.5, rng.uniform(-0.5, 0.5, brain_mask.shape)
        ),
    }
    for name, image in images.items():
        np.testing.assert_array_equal(repair_voxels(image), image.astype(np.float32), err_msg=name)
