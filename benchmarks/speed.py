"""Time each stage of a finished study beside its stock baseline, and check that the two agree.

    python benchmarks/speed.py RESULTS [--only NAME...] [--heads IMAGE...] [--masks DIR] [--table FILE]

Every side runs in a process of its own, and may use all cores. The rows go to benchmarks/results.json.
"""

import argparse
import json
import os
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd
import registration
import selection
import stages
from measure import measure_in_process, time_command

from gashap.pipeline.layout import DerivativesLayout
from gashap.pipeline.study_cohort import load_study_cohort
from gashap.preprocessing.fsl.installation import resolve_preprocessor
from gashap.spatial.template import read_grid_image
from gashap.utils.cores import THREAD_VARIABLES, count_usable_cores

KERAS_SAMPLE_SIZE = 4  # Keras takes as long for one mask as for any other
SCANS_PREPROCESSED = 4
NEAR_TIE_FRACTION = 0.005
MAX_FIT_DISTANCE_MM = 4
SELECTION_EVALUATIONS = 7000
ONE_THREAD = dict.fromkeys(THREAD_VARIABLES, "1")
# TensorFlow's forward 3D convolution is many times faster with oneDNN. Its gradients are tried both ways.
STOCK = {"TF_NUM_INTRAOP_THREADS": str(count_usable_cores()), "TF_ENABLE_ONEDNN_OPTS": "1"}
STOCK_TRAINING = [STOCK, STOCK | {"TF_ENABLE_ONEDNN_OPTS": "0"}]


def build_row(ours, stock, difference, tolerance, repeats=1):
    if not difference <= tolerance:
        raise SystemExit(f"The two sides differ by {difference:.2g}, which is over {tolerance}.")
    return {
        "seconds": ours.seconds,
        "baseline_seconds": repeats * stock.seconds,
        "ratio": repeats * stock.seconds / ours.seconds,
        "peak_mb": ours.peak_mb,
        "baseline_peak_mb": stock.peak_mb,
        "difference": float(difference),
    }


def compute_heatmap_difference(ours, stock):
    """As a fraction of the largest value, in all but a few voxels.

    Where two voxels tie for a pooling window to the last bit, rounding decides which gets the credit.
    """
    differences = np.abs(ours - stock) / np.abs(stock).max()
    print(f"shap: {(differences > 1e-4).sum()} voxels differ by over 1e-4, at most {differences.max():.2g}")
    return np.quantile(differences, 1 - NEAR_TIE_FRACTION)


def benchmark_search(root, _):
    ours = measure_in_process(stages.time_cached_search, root)
    chromosomes, logits = ours.value
    sample = np.linspace(0, len(chromosomes) - 1, KERAS_SAMPLE_SIZE).astype(int)
    stock = measure_in_process(stages.time_keras_search, root, chromosomes[sample], environment=STOCK)
    counts = {"search": len(chromosomes), "search_distinct": len(np.unique(chromosomes, axis=0))}
    print(f"search: {counts['search']} masks, {counts['search_distinct']} distinct, {logits.shape[1]} scans")
    single_threaded = measure_in_process(stages.time_cached_search, root, environment=ONE_THREAD)
    speedup = single_threaded.seconds / ours.seconds
    print(f"search: {speedup:.2f} times as fast on {count_usable_cores()} threads as on one")
    difference = np.abs(stock.value - logits[sample]).max()
    return {name: build_row(ours, stock, difference, 1e-4, count) for name, count in counts.items()}


def benchmark_shap(root, _):
    ours, stock = (
        measure_in_process(stages.time_attribution, root, "kernels"),
        measure_in_process(stages.time_attribution, root, "shap", environment=STOCK),
    )
    return {"shap": build_row(ours, stock, compute_heatmap_difference(ours.value, stock.value), 1e-4)}


def benchmark_shap_job(root, _):
    """From the start of Python to the stored heatmap, the better of two runs."""
    sides = []
    for engine, environment in (("kernels", ONE_THREAD), ("shap", STOCK)):
        with TemporaryDirectory() as directory:
            scratch = DerivativesLayout(Path(directory))
            scan, program = stages.build_attribution_program(root, scratch.root, engine)
            command, log = [sys.executable, "-c", program], scratch.root / "log"
            run = min(time_command(command, log, env=os.environ | environment) for _ in range(2))
            sides.append(run._replace(value=read_grid_image(scratch.get_heatmap_path(scan))))
    return {"shap_job": build_row(*sides, compute_heatmap_difference(*(side.value for side in sides)), 1e-4)}


def benchmark_train(root, _):
    ours = measure_in_process(stages.time_training, root, "kernels", 6)
    best = min(
        STOCK_TRAINING,
        key=lambda each: measure_in_process(stages.time_training, root, "shap", 1, 2, environment=each),
    )
    stock = measure_in_process(stages.time_training, root, "shap", 1, environment=best)
    return {"train": build_row(ours, stock, abs(ours.value - stock.value), 1e-3)}


def benchmark_preprocess(root, options):
    """One core a scan. The difference is the largest distance between the two fits, in mm."""
    if resolve_preprocessor("auto") != "fsl":
        print("preprocess: not timed, since FSL is not installed")
        return {}
    sources = load_study_cohort(stages.open_study(root).settings).get_sources()
    scans = list(sources)[:: -(-len(sources) // SCANS_PREPROCESSED)]
    heads = {scan: Path(sources[scan]["source"]) for scan in scans} | {
        path.name: path for path in options.heads
    }
    ours, stock = (
        measure_in_process(stages.time_preprocessing, list(heads.values()), method, environment=ONE_THREAD)
        for method in ("builtin", "fsl")
    )
    for name, (seconds, fit, *_), (stock_seconds, stock_fit, *_) in zip(
        heads, ours.value, stock.value, strict=True
    ):
        line = f"preprocess: {name} took {seconds:.1f} s, and {stock_seconds:.1f} s with FSL"
        if options.masks and (mask := options.masks / f"{name}_mask.nii.gz").exists():
            overlaps = (registration.compute_dice(mask, matrix) for matrix in (fit, stock_fit))
            line += "; Dice " + " and ".join(f"{overlap:.3f}" for overlap in overlaps)
        print(line)
    distances = [
        registration.compute_distance_mm(a.value, b.value)
        for a, b in zip(ours.value, stock.value, strict=True)
    ]
    return {"preprocess": build_row(ours, stock, max(distances), MAX_FIT_DISTANCE_MM)}


def benchmark_select(_, options):
    """The difference is how far our final cost lies above the baseline's."""
    ours, stock = (
        measure_in_process(
            selection.run_selection,
            options.table,
            None,
            SELECTION_EVALUATIONS,
            0,
            method,
            environment=ONE_THREAD,
        )
        for method in ("default", selection.BASELINE)
    )
    return {"select": build_row(ours, stock, ours.value - stock.value, 0.005)}


def main():
    functions = (
        benchmark_search,
        benchmark_shap,
        benchmark_shap_job,
        benchmark_train,
        benchmark_preprocess,
        benchmark_select,
    )
    benchmarks = {function.__name__.removeprefix("benchmark_"): function for function in functions}
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("results", type=Path)
    parser.add_argument("--only", nargs="+", choices=benchmarks, default=benchmarks)
    parser.add_argument("--heads", nargs="+", type=Path, default=[], help="further scans to preprocess")
    parser.add_argument("--masks", type=Path, help="brain masks, as for registration.py")
    parser.add_argument("--table", type=Path, help="by default, a generated questionnaire")
    options = parser.parse_args()
    rows = {}
    for name in options.only:
        rows |= benchmarks[name](options.results.resolve(), options)
        Path(__file__).with_name("results.json").write_text(json.dumps(rows, indent=2) + "\n")
    print(pd.DataFrame(rows).T.to_string(float_format="{:.4g}".format))


if __name__ == "__main__":
    main()
