"""Time every stage and command on perturbed copies of a finished study's scans.

    python benchmarks/scale.py RESULTS DIRECTORY --scans 1400 [--regions 400] [--own] [--cores 2]

The copies lie in MNI space already. Training and the searches are kept short, so the regions are meaningless.
The table has ten rows for each scan.
"""

import argparse
import json
import sys
from pathlib import Path

import numpy as np
import pandas as pd
from measure import time_command
from scipy import ndimage
from scipy.spatial import KDTree

from gashap.io.storage import read_json
from gashap.io.tables import read_result_table, write_table
from gashap.pipeline.layout import DerivativesLayout
from gashap.spatial.atlas import load_harvard_oxford
from gashap.spatial.template import load_brain_mask, read_grid_image, write_grid_image
from gashap.spatial.window import center_window
from gashap.tabular.questionnaire import generate_questionnaire

EXTERNAL_SHAPE, EXTERNAL_EPOCHS = (72, 96, 80), 20
NOISE = 0.02  # of the brain's mean intensity
SHORT = {
    "split": {"folds": 2},
    "training": {"epochs": 1},
    "search": {"finalists": 4, "final_patience": 1},
    "stability": {"searches": 2, "jobs": 1},
    "evaluation": {"random_masks": 9},
}
MEMORY = ["--resources", "mem_mb=16000"]


def write_cohort(source: DerivativesLayout, directory: Path, count: int, rng: np.random.Generator) -> None:
    originals = read_result_table(source.scans).sample(frac=1, random_state=0)
    sheet = originals.iloc[np.arange(count) % len(originals)][["scan", "group"]]
    sheet = sheet.assign(subject=range(count), path=[f"scans/{number}.nii.gz" for number in range(count)])
    for row in sheet.itertuples():
        image = read_grid_image(source.get_map_path(row.scan, "intensity"))
        image = ndimage.shift(image, rng.uniform(-0.2, 0.2, 3), order=1)
        image += NOISE * image[load_brain_mask()].mean() * rng.standard_normal(image.shape, np.float32)
        write_grid_image(directory / row.path, image * load_brain_mask())
    sheet.drop(columns="scan").to_csv(directory / "cohort.csv", index=False)


def write_atlas(directory: Path, regions: int, rng: np.random.Generator) -> dict[str, str]:
    """Harvard-Oxford's voxels, shared among random centres."""
    is_labeled = load_harvard_oxford().labels > 0
    indices, labels = np.argwhere(is_labeled), np.zeros(is_labeled.shape, np.int16)
    labels[is_labeled] = 1 + KDTree(rng.choice(indices, regions, replace=False)).query(indices)[1]
    write_grid_image(directory / "atlas.nii.gz", labels)
    table = pd.DataFrame({"id": range(1, regions + 1)}).assign(name=lambda t: "Parcel " + t["id"].astype(str))
    table.to_csv(directory / "atlas.csv", index=False)
    return {"image": "atlas.nii.gz", "table": "atlas.csv"}


def write_network(source: DerivativesLayout, directory: Path) -> dict[str, str]:
    """A small Keras network, fitted to the scans that were copied."""
    from gashap.utils.tensorflow import keras

    scans, window = read_result_table(source.scans), center_window(load_brain_mask(), EXTERNAL_SHAPE)
    images = np.stack(
        [
            window.crop_volume(read_grid_image(source.get_map_path(scan, "intensity")))
            for scan in scans["scan"]
        ]
    )[..., None]
    keras.utils.set_random_seed(0)
    layers = keras.layers
    body = [layers.AveragePooling3D(4), layers.Conv3D(4, 3), layers.ReLU(), layers.MaxPool3D(2)]
    head = [layers.Flatten(), layers.Dense(1, "sigmoid")]
    model = keras.Sequential([keras.Input(images.shape[1:]), *body, *head])
    model.compile(keras.optimizers.Adam(0.003), "binary_crossentropy")
    model.fit(images, scans["label"].to_numpy(), epochs=EXTERNAL_EPOCHS, verbose=0)
    model.save(directory / "own.keras")
    (directory / "trained_on.txt").write_text("\n".join(scans["subject"]))
    return {"model": "own.keras", "trained_on": "trained_on.txt", "axes": "RAS"}


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("results", type=Path)
    parser.add_argument(
        "directory", type=Path, help="a new directory, with room for 3 MB a scan and 1 GB more"
    )
    parser.add_argument("--scans", type=int, default=140)
    parser.add_argument("--regions", type=int, help="use an atlas of this many random parcels")
    parser.add_argument("--own", action="store_true", help="then run the study again, on a small own network")
    parser.add_argument("--cores", default="all")
    options = parser.parse_args()
    source, directory, rng = DerivativesLayout(options.results), options.directory, np.random.default_rng(0)
    (directory / "config").mkdir(parents=True)
    write_cohort(source, directory, options.scans, rng)
    settings = read_json(source.metrics)["settings"]
    config = {"cohort": "cohort.csv", "case": settings["case"], "control": settings["control"], **SHORT}
    config |= {"features": "intensity", "preprocessor": "builtin", "preprocessing": {"registered": True}}
    if options.regions:
        config["atlas"] = write_atlas(directory, options.regions, rng)
    (directory / "config/config.yaml").write_text(json.dumps(config))

    run = ["--cores", options.cores, *MEMORY]
    new_scans = [f"scans/{number}.nii.gz" for number in range(options.scans // 70)]
    commands = {
        "check": ["check", "cohort.csv"],
        "dry run": ["run", "--dry-run", *run],
        **{target: ["run", target, *run] for target in ("preprocess", "train", "explain", "search")},
        "evaluate": ["run", "results/metrics.json", "results/regions.tsv", *run],
        "report": ["run", *run],
        "nothing to do": ["run", *run],
        f"predict {len(new_scans)}": ["predict", "results", *new_scans, "--registered"],
        "tabular": ["run", "tabular", *run, "--config", "table=table.csv", "label=group"],
    }
    write_table(directory / "table.csv", generate_questionnaire(10 * options.scans))
    if options.own:
        (directory / "own.yaml").write_text(json.dumps({"network": write_network(source, directory)}))
        commands["own network"] = ["run", *run, "--configfile", "own.yaml"]
    print(f"{'':14}{'seconds':>9}{'CPU-s':>9}{'peak MB':>9}")
    for name, arguments in commands.items():
        cost = time_command(
            [Path(sys.executable).with_name("gashap"), *arguments], directory / "log", cwd=directory
        )
        print(f"{name:14}{cost.seconds:9.1f}{cost.cpu_seconds:9.1f}{cost.peak_mb:9.0f}", flush=True)


if __name__ == "__main__":
    main()
