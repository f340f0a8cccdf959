"""Score the matrices in a results directory against brain masks and reference matrices.

python benchmarks/registration.py results --masks DIR --matrices DIR

A scan's mask is `<scan>_mask.nii.gz`, in the scan's own space. Its reference is `<scan>_scan-to-mni.txt`,
a 4x4 matrix in RAS mm. Scans without either are skipped.
"""

import argparse
from pathlib import Path

import numpy as np
from nibabel.affines import apply_affine

from gashap.io.images import read_volume
from gashap.pipeline.scan_files import MATRIX
from gashap.preprocessing.resampling import list_grid_points, resample_to_template
from gashap.spatial.grid import GRID_SHAPE
from gashap.spatial.template import DATA_DIR, load_brain_mask, read_grid_image


def compute_dice(mask_path: Path, scan_to_mni: np.ndarray) -> float:
    """Return the Dice coefficient with the template's published brain mask, whose holes are not filled."""
    template = read_grid_image(DATA_DIR / "brain-mask.nii.gz") > 0
    transformed = (
        resample_to_template(read_volume(mask_path), scan_to_mni, np.ones(GRID_SHAPE, bool))[0] >= 0.5
    )
    return 2 * (transformed & template).sum() / (transformed.sum() + template.sum())


def compute_distance_mm(scan_to_mni: np.ndarray, reference: np.ndarray) -> float:
    """Return the distance between a point's positions under two matrices, averaged over the brain."""
    points = list_grid_points(load_brain_mask())
    transformed = apply_affine(scan_to_mni @ np.linalg.inv(reference), points)
    return float(np.linalg.norm(transformed - points, axis=1).mean())


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("results", type=Path)
    parser.add_argument("--masks", type=Path, help="a directory of brain masks")
    parser.add_argument("--matrices", type=Path, help="a directory of reference matrices")
    arguments = parser.parse_args()

    dice_scores, distances = {}, {}
    for path in sorted(arguments.results.glob(f"sub-*/**/*{MATRIX}")):
        scan, matrix = path.name.removesuffix(MATRIX), np.loadtxt(path)
        if arguments.masks and (mask_path := arguments.masks / f"{scan}_mask.nii.gz").exists():
            dice_scores[scan] = compute_dice(mask_path, matrix)
        if arguments.matrices and (reference := arguments.matrices / f"{scan}_scan-to-mni.txt").exists():
            distances[scan] = compute_distance_mm(matrix, np.loadtxt(reference))
    if not dice_scores and not distances:
        parser.error(f"no scan in {arguments.results} has a mask or a reference matrix")
    for name, scores, select_worst in (("Dice", dice_scores, min), ("Distance in mm", distances, max)):
        if scores:
            worst_scan = select_worst(scores, key=scores.__getitem__)
            mean = np.mean(list(scores.values()))
            print(
                f"{name}: mean {mean:.3f}, worst {scores[worst_scan]:.3f} ({worst_scan}), {len(scores)} scans"
            )


if __name__ == "__main__":
    main()
