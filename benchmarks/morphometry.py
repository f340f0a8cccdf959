"""Measure the morphometry on real scans.

python benchmarks/morphometry.py accuracy SHEET LABELS [--rows even|odd|all]
python benchmarks/morphometry.py robustness SHEET LABELS [--rows even|odd|all] [--count N]
python benchmarks/morphometry.py fsl SHEET LABELS OUTPUT_DIRECTORY [--subjects SUBJECT...]
python benchmarks/morphometry.py speed SCAN... [--registered]

SHEET has the columns subject, age and path; its first data row is row 0. LABELS is a directory of DLMUSE
label images, `<subject>_dseg.nii.gz`, in each scan's own space.
"""

import argparse
import os
import time
from collections.abc import Iterator
from dataclasses import asdict, replace
from itertools import combinations
from pathlib import Path
from tempfile import TemporaryDirectory

import nibabel as nib
import numpy as np
import pandas as pd
from nibabel.affines import apply_affine
from scipy import ndimage, stats

from gashap.config.inputs import PreprocessingSettings
from gashap.io.images import Volume, read_volume
from gashap.pipeline import scan_files
from gashap.pipeline.stages.preprocess import preprocess_scan
from gashap.preprocessing.fsl.installation import check_fsl_version
from gashap.preprocessing.morphometry import Morphometry, compute_morphometry
from gashap.preprocessing.regional_volumes import RegionalVolumes
from gashap.preprocessing.registration import register_builtin_affine
from gashap.preprocessing.resampling import antialias_volume
from gashap.preprocessing.warp import RAS_TO_LPS
from gashap.spatial.atlas import load_harvard_oxford
from gashap.spatial.template import GRID_AFFINE, load_brain_mask, read_grid_image, write_grid_image
from gashap.spatial.zones import dilate_mask

# DLMUSE's IDs, left and right.
STRUCTURES = {
    "Hippocampus": (48, 47),
    "Amygdala": (32, 31),
    "Caudate": (37, 36),
    "Putamen": (58, 57),
    "Pallidum": (56, 55),
    "Thalamus": (60, 59),
    "Lateral Ventricle": (52, 51),
}
DEEP_IDS = np.array([*STRUCTURES.values(), (30, 23)])  # with the accumbens
FIRST_CORTICAL_ID, LABEL_COUNT = 100, 208
MIDLINE_MARGIN_MM = 4
MAX_WRONG_SIDE_FRACTION = 0.02
MAP_NAMES = ("grey_matter", "white_matter", "fluid", "log_jacobian", "intensity")
SETTINGS = PreprocessingSettings()


def read_sheet(arguments: argparse.Namespace) -> pd.DataFrame:
    """Read the rows of the sheet that `--rows`, `--subjects` and `--count` select."""
    rows = {"even": slice(0, None, 2), "odd": slice(1, None, 2), "all": slice(None)}[arguments.rows]
    sheet = pd.read_csv(arguments.sheet, sep="\t").iloc[rows]
    if arguments.subjects:
        sheet = sheet[sheet["subject"].isin(arguments.subjects)]
    return sheet.iloc[: arguments.count]


def read_scans(arguments: argparse.Namespace) -> Iterator[tuple[Volume, Volume]]:
    """Yield each selected scan with its integer label image."""
    for row in read_sheet(arguments).itertuples():
        labels = read_volume(arguments.labels / f"{row.subject}_dseg.nii.gz")
        yield read_volume(arguments.sheet.parent / row.path), Volume(labels.voxels.astype(int), labels.affine)


def compute_scan_morphometry(scan: Volume) -> Morphometry:
    """Run the built-in affine registration and morphometry."""
    registration = register_builtin_affine(antialias_volume(scan), SETTINGS)
    return compute_morphometry(scan, registration.scan_to_mni)


def has_laterality_error(labels: Volume, scan_to_mni: np.ndarray) -> bool:
    """Return whether the reference has deep labels in the wrong hemisphere, by the affine matrix."""
    left_x, right_x = (
        apply_affine(scan_to_mni @ labels.affine, np.argwhere(np.isin(labels.voxels, ids)))[:, 0]
        for ids in DEEP_IDS.T
    )
    return bool((np.r_[left_x, -right_x] > MIDLINE_MARGIN_MM).mean() > MAX_WRONG_SIDE_FRACTION)


def compute_pairwise_dice(warped_labels: np.ndarray) -> dict[str, float]:
    """Return the mean Dice over all pairs of scans and over labels, for labels (scans, voxels)."""
    counts = np.array([np.bincount(labels, minlength=LABEL_COUNT) for labels in warped_labels])
    scores = []
    for i, j in combinations(range(len(counts)), 2):
        overlap = np.bincount(warped_labels[i][warped_labels[i] == warped_labels[j]], minlength=LABEL_COUNT)
        scores.append(2 * overlap / np.maximum(counts[i] + counts[j], 1))
    dice = np.mean(scores, axis=0)
    is_cortical = counts.any(axis=0) & (np.arange(LABEL_COUNT) >= FIRST_CORTICAL_ID)
    groups = {"deep": DEEP_IDS, "hippocampus": list(STRUCTURES["Hippocampus"]), "cortex": is_cortical}
    return {name: round(float(dice[ids].mean()), 3) for name, ids in groups.items()}


def compare_volumes(measured: np.ndarray, reference: np.ndarray, ages: np.ndarray) -> pd.DataFrame:
    """Tabulate agreement and age effects for volumes of shape (scans, structures, sides)."""
    totals, reference_totals = measured.sum(axis=2), reference.sum(axis=2)
    reference_effect = stats.pearsonr(reference_totals, ages[:, None])
    columns = {
        "r_per_side": stats.pearsonr(measured, reference).statistic.mean(axis=1),
        "r_both_sides": stats.pearsonr(totals, reference_totals).statistic,
        "ml": measured.mean(axis=(0, 2)),
        "reference_ml": reference.mean(axis=(0, 2)),
        "age_r": stats.pearsonr(totals, ages[:, None]).statistic,
        "reference_age_r": reference_effect.statistic,
        "reference_age_p": reference_effect.pvalue,
    }
    return pd.DataFrame(columns, index=list(STRUCTURES))


def print_quality(results: list[dict[str, float]] | pd.DataFrame, reasons: list[str]) -> None:
    """Print the range of each QC measure, and the exclusion reasons."""
    print(pd.DataFrame(results).agg(["min", "median", "max"]).T.round(3).to_string())
    print(f"Excluded: {sum(map(bool, reasons))} of {len(reasons)}", *filter(None, reasons), sep="\n")


def measure_accuracy(arguments: argparse.Namespace) -> None:
    """Print the agreement of regional volumes and warped labels with DLMUSE's."""
    atlas, sheet = load_harvard_oxford(), read_sheet(arguments)
    support_mask = dilate_mask(load_brain_mask(), 4)
    ids = [atlas.get_region_id(f"{side} {name}") for name in STRUCTURES for side in ("Left", "Right")]
    regions = RegionalVolumes(atlas.labels, ids)
    records, qualities = [], []
    for scan, labels in read_scans(arguments):
        result = compute_scan_morphometry(scan)
        indices = result.warp.compute_scan_indices(labels, support_mask)
        records.append(
            (
                regions.compute_volumes(*result.tissue_maps).reshape(-1, 2),
                result.intracranial_volume_ml,
                np.bincount(labels.voxels.ravel(), minlength=LABEL_COUNT) * labels.voxel_size.prod() / 1000,
                ndimage.map_coordinates(labels.voxels, indices, np.uint8, order=0),
                has_laterality_error(labels, result.warp.scan_to_mni),
            )
        )
        qualities.append(result.quality)
    measured, intracranial, label_ml, warped_labels, laterality_errors = map(
        np.array, zip(*records, strict=True)
    )
    reference, ages = label_ml[:, list(STRUCTURES.values())], sheet["age"].to_numpy(float)

    print_quality(list(map(asdict, qualities)), [quality.get_exclusion_reason() for quality in qualities])
    print(f"Intracranial volume: r {stats.pearsonr(intracranial, label_ml[:, 1:].sum(axis=1)).statistic:.3f}")
    print("The reference confuses left and right in:", *sheet["subject"][laterality_errors])
    for parity, name in enumerate(("even", "odd", "all")):
        selected = (sheet.index % 2 == parity) | (name == "all")
        if arguments.rows not in (name, "all"):
            continue
        for title, rows in (
            (name, selected),
            (f"{name}, without laterality errors", selected & ~laterality_errors),
        ):
            table = compare_volumes(measured[rows], reference[rows], ages[rows])
            print(f"\nRows: {title} ({rows.sum()} scans)\n{table.round(3).to_string()}")
            print("Mean", table[["r_per_side", "r_both_sides"]].mean().round(3).to_dict())
            print("Pairwise Dice", compute_pairwise_dice(warped_labels[rows]))


def measure_robustness(arguments: argparse.Namespace) -> None:
    """Print the change in regional volumes after a gamma transform and after skull stripping."""
    atlas = load_harvard_oxford()
    regions = RegionalVolumes(atlas.labels, atlas.ids)
    changes: dict[str, list[np.ndarray]] = {}
    for scan, labels in read_scans(arguments):
        variants = {
            "original": scan.voxels,
            "gamma 0.8": np.maximum(scan.voxels, 0) ** 0.8,
            "skull-stripped": scan.voxels * (labels.voxels > 0),
        }
        volumes = {}
        for name, voxels in variants.items():
            result = compute_scan_morphometry(Volume(voxels, scan.affine))
            regional = regions.compute_volumes(*result.tissue_maps)
            volumes[name] = np.r_[result.intracranial_volume_ml, regional]
        original = volumes.pop("original")
        for name, values in volumes.items():
            changes.setdefault(name, []).append(100 * (values / original - 1))
    for name, rows in changes.items():
        intracranial, regional = np.array(rows)[:, 0], np.array(rows)[:, 1:]
        median, upper_percentile = np.percentile(np.abs(regional), [50, 95])
        print(
            f"{name}: regional volumes change by {regional.mean():+.1f}% on average (absolute: median "
            f"{median:.1f}%, 95th percentile {upper_percentile:.1f}%), "
            f"intracranial volume by {intracranial.mean():+.1f}%"
        )


def apply_exported_warp(stem: Path, labels: Volume, mask: np.ndarray) -> np.ndarray:
    """Sample `labels` at the grid voxels in `mask`, through the ITK field that preprocessing wrote."""
    vectors = nib.Nifti1Image.from_filename(f"{stem}{scan_files.WARP}").get_fdata()[mask][:, 0] * RAS_TO_LPS
    points = apply_affine(GRID_AFFINE, np.argwhere(mask)) + vectors
    indices = apply_affine(np.linalg.inv(labels.affine), points).T
    return ndimage.map_coordinates(labels.voxels, indices, np.uint8, order=0)


def compare_preprocessors(arguments: argparse.Namespace) -> None:
    """Print the CPU time and accuracy of both preprocessors, and the agreement of their volumes."""
    print("FSL", check_fsl_version("morphometry"))
    atlas, sheet = load_harvard_oxford(), read_sheet(arguments)
    support_mask = dilate_mask(load_brain_mask(), 4)
    regions = RegionalVolumes(atlas.labels, atlas.ids)
    ids = [atlas.get_region_id(f"{side} {name}") for name in STRUCTURES for side in ("Left", "Right")]
    columns = np.reshape([list(atlas.ids).index(region_id) for region_id in ids], (-1, 2))
    is_left = apply_affine(GRID_AFFINE, np.argwhere(support_mask))[:, 0] < 0
    volumes = {}
    for preprocessor in ("builtin", "fsl"):
        records, rows = [], []
        for row, (_, labels) in zip(sheet.itertuples(), read_scans(arguments), strict=True):
            stem, source = (
                arguments.output_directory / preprocessor / row.subject,
                arguments.sheet.parent / row.path,
            )
            start_time = sum(os.times()[:4])  # includes child processes
            record = preprocess_scan(source, None, stem, preprocessor, SETTINGS, "morphometry")
            records.append(record | {"cpu_seconds": sum(os.times()[:4]) - start_time})
            print(f"{preprocessor} {row.subject}: {records[-1]['cpu_seconds']:.1f} CPU-s", flush=True)
            maps = [read_grid_image(f"{stem}{suffix}") for suffix in scan_files.TISSUE_MAPS]
            label_ml = (
                np.bincount(labels.voxels.ravel(), minlength=LABEL_COUNT) * labels.voxel_size.prod() / 1000
            )
            rows.append(
                (regions.compute_volumes(*maps), label_ml, apply_exported_warp(stem, labels, support_mask))
            )
        volumes[preprocessor], label_ml, warped_labels = map(np.array, zip(*rows, strict=True))
        print(f"\nPreprocessor: {preprocessor}")
        print_quality(pd.DataFrame(records).select_dtypes("number"), [record["reason"] for record in records])
        print("Pairwise Dice", compute_pairwise_dice(warped_labels))
        left, right = (np.isin(warped_labels, side_ids) for side_ids in DEEP_IDS.T)
        ipsilateral_fractions = (left & is_left | right & ~is_left).sum(axis=1) / (left | right).sum(axis=1)
        print(f"Deep labels in their own hemisphere, worst scan: {ipsilateral_fractions.min():.3f}")
        reference = label_ml[:, list(STRUCTURES.values())]
        table = compare_volumes(volumes[preprocessor][:, columns], reference, sheet["age"].to_numpy(float))
        print(table.iloc[:, :4].round(3).to_string(), f"\nMean r: {table['r_both_sides'].mean():.3f}\n")
    correlations = stats.pearsonr(volumes["fsl"], volumes["builtin"]).statistic
    differences = 100 * (volumes["fsl"] / volumes["builtin"] - 1)
    print(
        f"FSL against builtin, {len(correlations)} regions: median r {np.median(correlations):.2f} (lowest "
        f"{correlations.min():.2f}); volumes differ by {differences.mean():+.1f}% on average (absolute: "
        f"median {np.median(np.abs(differences)):.1f}%, 95th percentile "
        f"{np.percentile(np.abs(differences), 95):.1f}%)"
    )


def measure_speed(arguments: argparse.Namespace) -> None:
    """Print the CPU time of the affine stage, of morphometry and of writing the maps."""
    records, reasons = [], []
    for path in arguments.scans:
        with TemporaryDirectory() as directory:
            stem, start_time = Path(directory) / "scan", time.process_time()
            preprocess_scan(path, None, stem, "builtin", replace(SETTINGS, registered=arguments.registered))
            affine_end_time = time.process_time()
            result = compute_morphometry(read_volume(path), np.loadtxt(f"{stem}{scan_files.MATRIX}"))
            morphometry_end_time = time.process_time()
            for name in MAP_NAMES:
                write_grid_image(f"{stem}_{name}.nii.gz", getattr(result, name))
            result.warp.build_itk_displacement_field().to_filename(f"{stem}_xfm.nii.gz")
            end_time = time.process_time()
        seconds = {
            "affine_s": affine_end_time - start_time,
            "morphometry_s": morphometry_end_time - affine_end_time,
            "write_s": end_time - morphometry_end_time,
        }
        records.append(seconds | {"total_s": end_time - start_time} | asdict(result.quality))
        reasons.append(result.quality.get_exclusion_reason())
    print_quality(records, reasons)
    print(f"The first scan, which also loads the kernels and priors: {records[0]['total_s']:.2f} CPU-s")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    commands = parser.add_subparsers(required=True)
    functions = {"accuracy": measure_accuracy, "robustness": measure_robustness, "fsl": compare_preprocessors}
    for name, function in functions.items():
        command = commands.add_parser(name)
        command.add_argument("sheet", type=Path)
        command.add_argument("labels", type=Path)
        if name == "fsl":
            command.add_argument("output_directory", type=Path)
        command.add_argument("--subjects", nargs="+", help="use only these subjects")
        command.add_argument("--rows", choices=("even", "odd", "all"), default="all")
        command.add_argument("--count", type=int, help="use only the first COUNT of those rows")
        command.set_defaults(function=function)
    command = commands.add_parser("speed")
    command.add_argument("scans", type=Path, nargs="+")
    command.add_argument("--registered", action="store_true", help="the scans already lie in MNI space")
    command.set_defaults(function=measure_speed)
    arguments = parser.parse_args()
    arguments.function(arguments)


if __name__ == "__main__":
    main()
