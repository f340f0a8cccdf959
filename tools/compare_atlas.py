"""Compare the `whole-brain` atlas with DLMUSE's labels of individual scans, after affine registration.

python tools/compare_atlas.py LABEL_DIRECTORY MATRIX_DIRECTORY

LABEL_DIRECTORY holds sub-X_dseg.nii.gz in native space, with MUSE's IDs. MATRIX_DIRECTORY holds one
sub-X_*.txt for each scan to compare: the 4 x 4 matrix from the scan to MNI, in RAS mm.
"""

import sys
from pathlib import Path

import nibabel as nib
import numpy as np
import pandas as pd
from scipy import ndimage

from gashap.spatial.atlas import load_builtin_atlas, load_harvard_oxford
from gashap.spatial.grid import GRID_SHAPE
from gashap.spatial.template import GRID_AFFINE

# MUSE's IDs on the left and on the right. Its only deep white matter is the internal capsule and fornix.
PAIRED_MUSE_IDS = {
    "Hippocampus": ([48], [47]),
    "Thalamus": ([60], [59]),
    "Frontal White Matter": ([82], [81]),
    "Parietal White Matter": ([86], [85]),
    "Temporal White Matter": ([88], [87]),
    "Occipital White Matter": ([84], [83]),
    "Deep White Matter": ([90, 92, 94], [89, 91, 93]),
    "Cerebellar Cortex": ([39, 71, 72, 73], [38, 71, 72, 73]),
    "Cerebellar White Matter": ([41], [40]),
    "Ventral Diencephalon": ([62], [61]),
}
MIDLINE_MUSE_IDS = {
    "Corpus Callosum": [95],
    "Brainstem": [35],
    "Third Ventricle": [4],
    "Fourth Ventricle": [11],
}
MUSE_VERMIS_IDS = [71, 72, 73]


def resample_labels(label_path: Path, matrix_path: Path) -> np.ndarray:
    """Resample a native-space label image to the grid, by nearest neighbour."""
    image = nib.Nifti1Image.from_filename(label_path)
    grid_to_voxel = np.linalg.inv(np.loadtxt(matrix_path) @ image.affine) @ GRID_AFFINE
    labels = np.asanyarray(image.dataobj).astype(np.uint8)
    return ndimage.affine_transform(labels, grid_to_voxel, output_shape=GRID_SHAPE, order=0)


def compute_overlaps(reference: np.ndarray) -> list[dict[str, str | float]]:
    """Compute each region's Dice and precision. IDs above 112 are scored outside IDs 1 to 112."""
    atlas, base_atlas = load_builtin_atlas("whole-brain"), load_harvard_oxford()
    x_mm = np.indices(GRID_SHAPE)[0] * GRID_AFFINE[0, 0] + GRID_AFFINE[0, 3]
    expected_masks = {name: np.isin(reference, ids) for name, ids in MIDLINE_MUSE_IDS.items()}
    for name, (left_ids, right_ids) in PAIRED_MUSE_IDS.items():
        for side, ids, is_contralateral in (("Left", left_ids, x_mm > 0), ("Right", right_ids, x_mm <= 0)):
            contralateral_vermis = is_contralateral & np.isin(reference, MUSE_VERMIS_IDS)
            expected_masks[f"{side} {name}"] = np.isin(reference, ids) & ~contralateral_vermis
    rows: list[dict[str, str | float]] = []
    for name, expected in expected_masks.items():
        actual = atlas.labels == atlas.get_region_id(name)
        if name not in base_atlas.names:
            expected = expected & (base_atlas.labels == 0)
        overlap_count = (actual & expected).sum()
        dice = 2 * overlap_count / (actual.sum() + expected.sum())
        rows.append({"name": name, "dice": dice, "precision": overlap_count / actual.sum()})
    return rows


def print_overlaps(label_directory: Path, matrix_directory: Path) -> None:
    """Print each region's mean Dice and precision over the scans in `matrix_directory`."""
    matrix_paths = sorted(matrix_directory.glob("sub-*.txt"))
    rows = []
    for path in matrix_paths:
        label_path = label_directory / f"{path.name.split('_')[0]}_dseg.nii.gz"
        rows += compute_overlaps(resample_labels(label_path, path))
    print(f"Mean of {len(matrix_paths)} scans")
    print(pd.DataFrame(rows).groupby("name", sort=False).mean().round(2).to_string())


if __name__ == "__main__":
    print_overlaps(Path(sys.argv[1]), Path(sys.argv[2]))
