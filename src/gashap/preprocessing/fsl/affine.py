"""Affine registration by FSL through nipype, as in the paper: fslreorient2std, robustfov, BET, FLIRT."""

from collections.abc import Iterator
from contextlib import chdir
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from fsl.data.image import Image
from fsl.transform.flirt import fromFlirt

from gashap.io.images import Volume
from gashap.preprocessing.fsl.installation import FSL_TEMPLATE, FslError, get_fsl_directory
from gashap.preprocessing.fsl.interfaces import (
    BET,
    FLIRT,
    Reorient2Std,
    RobustFOV,
    run_interface,
    write_input_image,
)
from gashap.spatial.template import DATA_DIR


def generate_flirt_candidates(scan: Volume) -> Iterator[np.ndarray]:
    """Register `scan` to the template with FLIRT, lazily.

    Yields
    ------
    scan_to_mni
        A matrix (4, 4) from scan mm to MNI mm: first brain to brain, then head to head in case BET failed.

    Raises
    ------
    FslError
        If a program fails, or its output is invalid.
    """
    # FSL's scripts fail on spaces, long paths and scaled integers, so pass short names and float voxels.
    with TemporaryDirectory(prefix="gashap-") as temporary_directory:
        with chdir(temporary_directory):
            write_input_image(scan, "scan.nii")
            Path("mni_brain.nii.gz").symlink_to(get_fsl_directory() / FSL_TEMPLATE)
            Path("mni_head.nii.gz").symlink_to(DATA_DIR / "template.nii.gz")
            run_interface(Reorient2Std, ["upright.nii"], in_file="scan.nii", out_file="upright.nii")
            run_interface(
                RobustFOV, ["head.nii"], in_file="upright.nii", out_roi="head.nii", out_transform="crop.mat"
            )
            run_interface(BET, ["brain.nii"], in_file="head.nii", out_file="brain.nii", robust=True)
        for extent in ("brain", "head"):
            with chdir(temporary_directory):
                matrix = _run_flirt(f"{extent}.nii", f"mni_{extent}.nii.gz", f"{extent}_in_mni")
            yield matrix


def _run_flirt(moving_filename: str, reference_filename: str, output_name: str) -> np.ndarray:
    inputs = {
        "in_file": moving_filename,
        "reference": reference_filename,
        "out_matrix_file": f"{output_name}.mat",
    }
    run_interface(FLIRT, [f"{output_name}.nii"], out_file=f"{output_name}.nii", dof=12, **inputs)
    try:
        matrix = np.loadtxt(f"{output_name}.mat").reshape(4, 4)
        is_valid = np.isfinite(matrix).all() and np.linalg.det(matrix) > 0
    except (FileNotFoundError, ValueError):
        is_valid = False
    if not is_valid:
        raise FslError("FSL's flirt wrote no valid matrix.")
    # FLIRT's matrix is in its own scaled voxels, on the cropped grid.
    return np.asarray(fromFlirt(matrix, Image(moving_filename), Image(reference_filename), "world", "world"))
