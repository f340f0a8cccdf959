"""The names of a scan's files: its stem `sub-X/anat/sub-X`, followed by a suffix."""

from pathlib import Path

from gashap.io.storage import PathLike
from gashap.spatial.grid import SPACE

IMAGE = f"_space-{SPACE}_desc-preproc_T1w.nii.gz"
MATRIX = f"_from-T1w_to-{SPACE}_xfm.txt"
PICTURE = "_desc-qc.png"
RECORD = "_desc-qc.json"

FEATURE_MAP = f"_space-{SPACE}_desc-features_map.nii.gz"  # not with features=intensity

# Only with features=morphometry.
TISSUE_MAPS = tuple(
    f"_space-{SPACE}_label-{label}_desc-modulated_probseg.nii.gz" for label in ("GM", "WM", "CSF")
)
LOG_JACOBIAN = f"_space-{SPACE}_desc-logjacobian_map.nii.gz"
WARP = f"_from-T1w_to-{SPACE}_mode-image_xfm.nii.gz"

ALL_SUFFIXES = (IMAGE, MATRIX, PICTURE, RECORD, *TISSUE_MAPS, LOG_JACOBIAN, FEATURE_MAP, WARP)


def build_scan_stem(root: PathLike, scan: str) -> str:
    """`root/sub-X[/ses-Y]/anat/sub-X[_ses-Y]`, for the key `scan`."""
    return str(Path(root, *scan.split("_"), "anat", scan))
