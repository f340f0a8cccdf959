"""The preprocessing stage: reading one scan, and writing its derivatives and QC record."""

import logging
from pathlib import Path
from typing import Any

import numpy as np

from gashap.config.inputs import PreprocessingSettings
from gashap.io.images import UnusableScanError
from gashap.io.scans import read_scan
from gashap.io.storage import PathLike, write_atomically, write_json
from gashap.pipeline import scan_files
from gashap.preprocessing.fsl.installation import FslError
from gashap.preprocessing.result import PreprocessedScan, build_qc_record
from gashap.preprocessing.scan import preprocess_volume
from gashap.spatial.template import write_grid_image

logger = logging.getLogger(__name__)


def preprocess_scan(
    source: PathLike,
    orientation: str | None,
    stem: PathLike,
    preprocessor: str,
    settings: PreprocessingSettings,
    features: str = "intensity",
) -> dict[str, Any]:
    """Preprocess one scan and write its files, the QC record last.

    An unusable scan gives a record with the status "excluded". Only a system error raises an exception.

    Parameters
    ----------
    source
        An image file or a DICOM directory.
    orientation
        Axis codes, such as "ASL", that override the header.
    stem
        The prefix of every output path.
    preprocessor
        "builtin" or "fsl".
    features
        With "morphometry", the warp and the tissue maps are written too. With "precomputed", `source` is
        a map in MNI space, which is only resampled.

    Returns
    -------
    The QC record. Its `image_sha256` is None if there is no valid image, and it then cannot be overruled.
    """
    scan_name = Path(stem).name
    try:
        volume = read_scan(Path(source), orientation)
        result = preprocess_volume(volume, settings, preprocessor, features, scan_name)
    except UnusableScanError as error:
        record = build_qc_record(str(error), preprocessor, image_sha256=None, measures={})
    except FslError as error:
        raise FslError(f"{source}: {error}") from error
    else:
        _write_derivatives(stem, result)
        record = result.qc_record
    if repaired_voxel_count := record.get("repaired_voxel_count"):
        logger.warning("%s: repaired %d voxels that had wrapped to negative", source, repaired_voxel_count)
    if record["reason"]:
        logger.warning("%s is excluded: %s (%s)", scan_name, record["reason"], source)
    write_json(f"{stem}{scan_files.RECORD}", record)
    return record


def _write_derivatives(stem: PathLike, result: PreprocessedScan) -> None:
    if result.morphometry is not None:
        for suffix, tissue_map in zip(scan_files.TISSUE_MAPS, result.morphometry.tissue_maps, strict=True):
            write_grid_image(f"{stem}{suffix}", tissue_map)
        write_grid_image(f"{stem}{scan_files.LOG_JACOBIAN}", result.morphometry.log_jacobian)
        with write_atomically(f"{stem}{scan_files.WARP}") as temporary_path:
            result.morphometry.warp.build_itk_displacement_field().to_filename(temporary_path)
    if result.feature_map is not None:
        write_grid_image(f"{stem}{scan_files.FEATURE_MAP}", result.feature_map)
    if result.image is not None:
        write_grid_image(f"{stem}{scan_files.IMAGE}", result.image)
    if result.scan_to_mni is not None:
        with write_atomically(f"{stem}{scan_files.MATRIX}") as temporary_path:
            np.savetxt(temporary_path, result.scan_to_mni, fmt="%.8f")
    with write_atomically(f"{stem}{scan_files.PICTURE}") as temporary_path:
        result.qc_picture.save(temporary_path)
