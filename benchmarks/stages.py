"""The work that speed.py times. Each function returns its seconds, and what the two sides must agree on."""

from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from measure import Measurement, time_call

from gashap.backends.dispatch import get_backend
from gashap.config.fields import export_settings, override_settings
from gashap.config.settings import Settings
from gashap.pipeline.stages import search
from gashap.pipeline.stored_metrics import open_finished_study
from gashap.training.folds import sample_background_scans, select_training_scans

BACKGROUND_PER_GROUP = 20
KERAS_BATCH_SIZES = (1, 4, 16)


def open_study(root: Path):
    return open_finished_study(root)[0]


def time_cached_search(root: Path):
    """The study's experiments and subsample searches again, from cold caches."""
    study, calls = open_study(root), []
    problem = search.build_selection_problem(study)
    problem.compute_logits.mask_scorer(np.zeros(study.masks.window.shape, bool))  # loading is not timed

    def record_call(population):
        calls.append((population, time_call(lambda: problem.compute_logits(population))))
        return calls[-1][1].value

    recorded = replace(problem, compute_logits=record_call)
    for name in study.settings.chromosomes.get_experiments():
        search.run_search(study, recorded, name)
    search.run_subsample_searches(study, recorded, range(study.settings.stability.searches))
    # A single chromosome is only looked up for the history.
    populations, logits = zip(*((rows, run.value) for rows, run in calls if len(rows) > 1), strict=True)
    return Measurement(sum(run.seconds for _, run in calls), (np.vstack(populations), np.vstack(logits)))


def time_keras_search(root: Path, chromosomes: np.ndarray):
    """Seconds for one mask on all scans, at the best batch size."""
    from gashap.models.keras_models import convert_to_keras

    study, seconds, logits = open_study(root), 0.0, []
    for network, inputs in study.iterate_inputs():
        model, images = convert_to_keras(network), np.stack(inputs)

        def time_mask(chromosome, batch_size, model=model, images=images):
            def score_mask():
                masked = (images * study.masks.build_mask(chromosome))[..., None]
                return model.predict(masked, batch_size=batch_size, verbose=0) @ [-1, 1]

            return time_call(score_mask)

        if not logits:
            best_size = min(
                KERAS_BATCH_SIZES,
                key=lambda size: min(time_mask(chromosomes[0], size).seconds for _ in range(2)),
            )
        time_mask(chromosomes[0], best_size)
        runs = [time_mask(row, best_size) for row in chromosomes]
        seconds += np.mean([run.seconds for run in runs])
        logits.append([run.value for run in runs])
    return Measurement(seconds, np.hstack(logits))


def time_attribution(root: Path, engine: str):
    """One scan against 40 background scans, after a first call that compiles or traces."""
    study = open_study(root)
    scan, name = study.explained_scans[["scan", "network"]].iloc[0]
    network, background = (
        study.get_network(name),
        sample_background_scans(study.scans, name, BACKGROUND_PER_GROUP, 0),
    )
    inputs, *references = study.compute_inputs(network, [scan, *background])
    backend = get_backend(network.kind, engine)
    backend.compute_attributions(network, inputs, references[:4])
    return time_call(lambda: backend.compute_attributions(network, inputs, references))


def build_attribution_program(root: Path, output_directory: Path, engine: str):
    """A scan, and a program that does the workflow's job for it, but writes to `output_directory`."""
    study = open_study(root)
    scan = study.explained_scans["scan"][0]
    settings = export_settings(override_settings(study.settings, attribution={"engine": engine}))
    program = f"""{"import snakemake.iocontainers, snakemake.logging" if engine == "kernels" else ""}
from pathlib import PosixPath
from gashap.config.fields import import_settings
from gashap.config.settings import Settings
from gashap.pipeline.stages.explain import write_heatmaps
from gashap.pipeline.stored_study import StoredStudy
study = StoredStudy({root!r}, import_settings(Settings, {settings!r}))
write_heatmaps(study, [{scan!r}], {output_directory!r})
"""
    return scan, program


def time_preprocessing(heads: list[Path], preprocessor: str):
    """Each head's time and matrix. Ours is the whole job, with QC and files; FSL's is its programs alone."""
    from gashap.io.images import read_volume
    from gashap.pipeline.scan_files import MATRIX
    from gashap.pipeline.stages.preprocess import preprocess_scan
    from gashap.preprocessing.fsl.affine import generate_flirt_candidates

    def register_head(head: Path):
        if preprocessor == "fsl":
            return next(generate_flirt_candidates(read_volume(head)))
        with TemporaryDirectory() as directory:
            preprocess_scan(head, None, f"{directory}/head", preprocessor, Settings().preprocessing)
            return np.loadtxt(f"{directory}/head{MATRIX}")

    runs = [time_call(lambda head=head: register_head(head)) for head in heads]
    return Measurement(sum(run.seconds for run in runs), runs)


def time_training(root: Path, engine: str, step_count: int, batch_size: int | None = None):
    """Seconds for an epoch, from `step_count` full batches after one that compiles, and the second's loss."""
    from gashap.models.keras_models import build_cnn
    from gashap.utils.tensorflow import keras

    study = open_study(root)
    settings, name = study.settings.training, study.network_names[0]
    network, training = study.get_network(name), select_training_scans(study.scans, name)
    batch = training.groupby("label").head((batch_size or settings.batch_size) // 2)
    images = list(study.compute_inputs(network, batch["scan"]))
    keras.utils.set_random_seed(0)
    optimizers = [keras.optimizers.Adam(float(rate)) for rate in (settings.block_rate, settings.dense_rate)]
    model = build_cnn(network.window.shape, settings.hidden_units, settings.small_start)
    del network  # its weights would count toward the peak memory
    train_step = get_backend("cnn", engine).create_train_step(
        model, optimizers, settings.centre_features, settings.label_smoothing
    )
    arguments = (images, batch["label"].to_numpy(), np.full(len(batch), 1 / len(batch), np.float32))
    runs = [time_call(lambda: train_step(*arguments)) for _ in range(1 + step_count)]
    return Measurement(np.mean([run.seconds for run in runs[1:]]) * len(training) / len(batch), runs[1].value)
