"""Maps that another program wrote in MNI space, such as grey matter from CAT12, SPM or FSL-VBM."""

import numpy as np

from gashap.io.images import Volume
from gashap.preprocessing.quality_control.picture import describe_qc_status, draw_qc_picture
from gashap.preprocessing.resampling import antialias_volume, resample_to_template
from gashap.preprocessing.result import PreprocessedScan, build_qc_record, hash_image
from gashap.spatial.grid import GRID_SHAPE, VOXEL_MM
from gashap.spatial.template import load_brain_mask
from gashap.spatial.zones import dilate_mask

# Smoothing by 8 mm, and the differences between MNI templates, move part of a map beyond the brain mask.
MARGIN_VOXELS = 3
MIN_BRAIN_FRACTION = 0.9
MIN_COVERAGE = 0.95
TRIAL_SHIFT_VOXELS = 7  # improves the overlap of a map that is displaced by over half this distance


def preprocess_precomputed_map(volume: Volume, preprocessor: str, scan_name: str) -> PreprocessedScan:
    """Resample `volume` onto the grid without rescaling it, and check that it lies in MNI space.

    Parameters
    ----------
    preprocessor
        Only stored in the QC record.
    scan_name
        The title of the QC picture.
    """
    antialiased_map, brain_mask = antialias_volume(volume), load_brain_mask()
    resampled, _ = resample_to_template(antialiased_map, np.eye(4), np.ones(GRID_SHAPE, bool))
    magnitude = abs(resampled)
    total_magnitude = abs(antialiased_map.voxels).sum(dtype=float) * volume.voxel_size.prod() / VOXEL_MM**3
    brain_fraction = min(
        float(magnitude[dilate_mask(brain_mask, MARGIN_VOXELS)].sum(dtype=float) / total_magnitude), 1
    )
    coverage = float(dilate_mask(magnitude > 0, 2 * MARGIN_VOXELS)[brain_mask].mean())

    reason = ""
    if brain_fraction < MIN_BRAIN_FRACTION:
        reason = (
            f"only {brain_fraction:.0%} of the map lies in the MNI brain. features=precomputed needs maps "
            "in MNI space that are zero outside the brain, such as CAT12's mwp1 files"
        )
    elif coverage < MIN_COVERAGE:
        reason = f"the map covers only {coverage:.0%} of the MNI brain"
    elif _is_displaced(magnitude):
        reason = f"the map fits the MNI brain better when moved by {TRIAL_SHIFT_VOXELS * VOXEL_MM:g} mm"
    feature_map = resampled * brain_mask
    measures = {"brain_fraction": brain_fraction, "coverage": coverage}
    return PreprocessedScan(
        qc_record=build_qc_record(reason, preprocessor, hash_image(feature_map), measures),
        qc_picture=draw_qc_picture(antialiased_map, np.eye(4), [scan_name, describe_qc_status(reason)], {}),
        feature_map=feature_map,
    )


def _is_displaced(magnitude: np.ndarray) -> bool:
    brain_mask, shifts = load_brain_mask(), (-TRIAL_SHIFT_VOXELS, TRIAL_SHIFT_VOXELS)
    shifted_sums = (
        np.roll(magnitude, shift, axis)[brain_mask].sum() for shift in shifts for axis in range(3)
    )
    return bool(max(shifted_sums) > magnitude[brain_mask].sum())
