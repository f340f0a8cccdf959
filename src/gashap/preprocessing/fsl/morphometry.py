"""Morphometry by FSL through nipype: FNIRT estimates the warp, and FAST the partial volumes."""

from contextlib import chdir
from dataclasses import asdict, replace
from tempfile import TemporaryDirectory

import nibabel as nib
import numpy as np
from fsl.data.image import Image
from fsl.transform.flirt import toFlirt
from nibabel.affines import apply_affine
from scipy import ndimage

from gashap.io.images import Volume
from gashap.preprocessing.affine import is_skull_stripped
from gashap.preprocessing.bias_field import MAX_INTENSITY
from gashap.preprocessing.fsl.installation import FNIRT_CONFIG_NAME, FslError
from gashap.preprocessing.fsl.interfaces import FAST, RelativePathFNIRT, run_interface, write_input_image
from gashap.preprocessing.inverse_warp import resample_mask_to_scan
from gashap.preprocessing.morphometry import Morphometry, build_morphometry, check_affine_matrix
from gashap.preprocessing.nonlinear import SCALE_PERCENTILE
from gashap.preprocessing.quality_control.morphometry import MorphometryQuality
from gashap.preprocessing.resampling import antialias_volume, resample_to_template
from gashap.preprocessing.segmentation import find_voxels_in_view, segment_tissue
from gashap.preprocessing.warp import Warp, remove_folds
from gashap.spatial.grid import GRID_SHAPE
from gashap.spatial.template import GRID_AFFINE, load_brain_mask, load_template

MAX_RESAMPLING_ERROR = 0.01  # mean absolute difference from FNIRT's warped image, over that image's mean
MAX_FRACTION_ERROR = 0.01
MAX_UNCLASSIFIED_FRACTION = 0.001
MIN_FNIRT_WARP_CORRELATION = 0.55


class FnirtQuality(MorphometryQuality):
    """The measures with a lower limit on `warp_correlation`, because FNIRT's warp is smoother."""

    def get_exclusion_reason(self) -> str:
        """Return why the scan is excluded, or ""."""
        reason = MorphometryQuality.get_exclusion_reason(replace(self, warp_correlation=1.0))
        if reason or self.warp_correlation >= MIN_FNIRT_WARP_CORRELATION:
            return reason
        return (
            f"FNIRT's registration does not match the template (warp correlation "
            f"{self.warp_correlation:.2f}, under {MIN_FNIRT_WARP_CORRELATION:g})"
        )


def compute_fsl_morphometry(scan: Volume, scan_to_mni: np.ndarray) -> Morphometry:
    """Compute the result of `compute_morphometry` with FNIRT's warp and FAST's partial volumes.

    Raises
    ------
    FslError
        If a program fails, or its output is invalid.
    """
    check_affine_matrix(scan_to_mni)
    clipped_scan = _clip_outliers(scan, scan_to_mni)
    # FSL fails on spaces and long paths, so pass short relative names.
    with TemporaryDirectory(prefix="gashap-") as temporary_directory, chdir(temporary_directory):
        warp = _run_fnirt(clipped_scan, scan_to_mni)
        fractions = _run_fast(clipped_scan, resample_mask_to_scan(load_brain_mask(), warp, scan))
    in_view = find_voxels_in_view(scan, warp)
    grey_matter, white_matter = (
        warp.resample_volume(antialias_volume(volume)) * in_view for volume in fractions
    )
    # The intensity and the class levels are the built-in ones, so that they mean the same on both paths.
    segmentation = segment_tissue(scan, antialias_volume(scan), warp)
    result = build_morphometry(
        warp, replace(segmentation, grey_matter=grey_matter, white_matter=white_matter)
    )
    return replace(result, quality=FnirtQuality(**asdict(result.quality)))


def _clip_outliers(scan: Volume, scan_to_mni: np.ndarray) -> Volume:
    """Clip spikes, which would dominate the sums of squares, and negative values, which FAST ignores."""
    brain_values = resample_to_template(scan, scan_to_mni, load_brain_mask())[0][load_brain_mask()]
    max_intensity = MAX_INTENSITY * float(np.percentile(brain_values, SCALE_PERCENTILE))
    return Volume(np.clip(scan.voxels, 0, max_intensity).astype(np.float32), scan.affine)


def _write_radiological_image(volume: Volume, filename: str) -> None:
    """Reverse x of a volume in RAS order. FSL's coordinates are then the indices times the voxel size."""
    flip_matrix = nib.affines.from_matvec(np.diag([-1, 1, 1]), [len(volume.voxels) - 1, 0, 0])
    write_input_image(Volume(volume.voxels[::-1], volume.affine @ flip_matrix), filename)


def _run_fnirt(scan: Volume, scan_to_mni: np.ndarray) -> Warp:
    is_brain_only = is_skull_stripped(antialias_volume(scan), np.linalg.inv(scan_to_mni))
    reference = load_template() * load_brain_mask() if is_brain_only else load_template()
    reference_mask = ndimage.binary_dilation(load_brain_mask(), np.ones((3, 3, 3)))  # as in FSL's fsl_anat
    _write_radiological_image(scan, "scan.nii")
    _write_radiological_image(Volume(reference, GRID_AFFINE), "reference.nii")
    _write_radiological_image(Volume(reference_mask.astype(np.uint8), GRID_AFFINE), "mask.nii")
    scan_image, reference_image = Image("scan.nii"), Image("reference.nii")
    np.savetxt("affine.mat", toFlirt(scan_to_mni, scan_image, reference_image, "world", "world"), "%.10f")
    (warped,) = run_interface(
        RelativePathFNIRT,
        ["warped.nii"],
        in_file="scan.nii",
        ref_file="reference.nii",
        refmask_file="mask.nii",
        affine_file="affine.mat",
        config_file=FNIRT_CONFIG_NAME,
        # FNIRT ignores zeros by default, and would then ignore a stripped brain's outline.
        skip_implicit_in_masking=is_brain_only,
        skip_implicit_ref_masking=is_brain_only,
        warped_file="warped.nii",
        field_file="field.nii",
        log_file="fnirt.log",
    )
    # The field includes the affine part, and maps from the reference to the scan in FSL's coordinates.
    indices = np.moveaxis(np.indices(GRID_SHAPE), 0, -1)
    reference_points = apply_affine(reference_image.getAffine("world", "fsl") @ GRID_AFFINE, indices)
    fsl_to_grid = np.linalg.solve(GRID_AFFINE, scan_to_mni @ scan_image.getAffine("fsl", "world"))
    displacement = apply_affine(fsl_to_grid, reference_points + _read_field("field.nii")) - indices
    warp = Warp(scan_to_mni, np.ascontiguousarray(np.moveaxis(displacement, -1, 0), np.float32))
    _check_warped_image(warped, scan, warp)
    return Warp(scan_to_mni, remove_folds(warp.displacement))


def _read_field(filename: str) -> np.ndarray:
    """Read FNIRT's field (x, y, z, 3), in the grid's voxel order."""
    try:
        field = nib.Nifti1Image.from_filename(filename, mmap=False).get_fdata()
    except (OSError, nib.wrapstruct.WrapStructError, nib.spatialimages.HeaderDataError) as error:
        raise FslError(f"FSL's fnirt wrote no readable displacement field ({error}).") from error
    if field.shape != (*GRID_SHAPE, 3) or not np.isfinite(field).all():
        raise FslError(f"FSL's fnirt wrote no finite displacement field of shape {(*GRID_SHAPE, 3)}.")
    return field[::-1]


def _check_warped_image(warped: Volume, scan: Volume, warp: Warp) -> None:
    """Compare `warp` with FNIRT's output: another field convention would give plausible, wrong volumes."""
    if warped.voxels.shape != GRID_SHAPE:
        raise FslError(f"FSL's fnirt wrote an image of shape {warped.voxels.shape}; expected {GRID_SHAPE}.")
    comparison_mask = load_brain_mask() & (warped.voxels > 0)  # FNIRT writes 0 outside the field of view
    difference = np.abs(warp.resample_volume(scan) - warped.voxels)[comparison_mask].sum()
    if not difference < MAX_RESAMPLING_ERROR * warped.voxels[comparison_mask].sum():
        raise FslError("FSL's fnirt wrote a displacement field that does not reproduce its warped image.")


def _run_fast(scan: Volume, mask: np.ndarray) -> list[Volume]:
    """Return the grey and the white matter fractions in the voxels of `scan`. Both are 0 outside `mask`."""
    brain = scan.voxels * mask
    _write_radiological_image(Volume(brain, scan.affine), "brain.nii")
    filenames = [f"fast_pve_{index}.nii" for index in range(3)]
    partial_volumes = run_interface(
        FAST, filenames, in_files="brain.nii", out_basename="fast", img_type=1, number_classes=3
    )
    if any(volume.voxels.shape != brain.shape for volume in partial_volumes):
        raise FslError(f"FSL's fast wrote partial volumes whose shape is not the scan's, {brain.shape}.")
    fractions = np.array([volume.voxels[brain > 0] for volume in partial_volumes])
    if np.mean(np.abs(fractions.sum(axis=0) - 1) > MAX_FRACTION_ERROR) > MAX_UNCLASSIFIED_FRACTION:
        raise FslError("FSL's fast wrote partial volumes that do not sum to 1 in the brain.")
    class_means = fractions @ brain[brain > 0] / fractions.sum(axis=1)
    if not (np.diff(class_means) > 0).all():
        raise FslError(f"FSL's fast wrote classes whose mean intensities do not ascend: {class_means}.")
    return partial_volumes[1:]
