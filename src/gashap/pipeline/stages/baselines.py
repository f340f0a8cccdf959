"""The baseline models and the confounds."""

from gashap.evaluation.baselines import assess_confounds, score_baselines
from gashap.io.storage import write_json
from gashap.pipeline.stored_study import StoredStudy
from gashap.training.folds import list_cross_validation_networks


def write_baselines(study: StoredStudy) -> None:
    """Write the results of `score_baselines` and `assess_confounds`."""
    maps = map(study.read_map, study.scans["scan"])
    models = score_baselines(study.task, study.scans, maps, study.settings.seed, study.covariates.terms)
    out_of_fold = study.concatenate_logits(list_cross_validation_networks(study.settings))
    write_json(
        study.layout.baselines,
        {
            "models": models,
            **assess_confounds(
                study.task, study.scans, out_of_fold, study.encode_covariates(out_of_fold["scan"])
            ),
        },
    )
