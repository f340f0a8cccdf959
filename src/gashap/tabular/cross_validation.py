"""Evaluation of the model and the baselines on one outer fold of the nested cross-validation."""

from typing import Any

from gashap.config.tabular import TabularSettings
from gashap.tabular.dataset import Dataset
from gashap.tabular.folds import assign_folds
from gashap.tabular.training import compute_baseline_logits, fit_model


def evaluate_fold(dataset: Dataset, fold_number: int, settings: TabularSettings, seed: int) -> dict[str, Any]:
    """Fit all models to the other folds, then predict and explain the rows of fold `fold_number` (from 1).

    Returns
    -------
    The `fold` number, the `selected` columns, the `training` record, the model's predictions and SHAP values
    (`people`), and the `other_logits` of the baselines and of the model without the label rule's columns.
    """
    is_test = assign_folds(dataset.labels, dataset.subjects, settings.folds, seed) == fold_number - 1
    train_set, test_set = dataset.select_rows(~is_test), dataset.select_rows(is_test)
    model = fit_model(train_set, settings, seed)
    predictions = model.explain_rows(test_set.get_values(model.column_names))
    other_logits = compute_baseline_logits(train_set, test_set, seed)
    if dataset.rule and (ablated_set := train_set.drop_columns(dataset.rule["columns"])).columns:
        ablated_model = fit_model(ablated_set, settings, seed)
        ablated_values = test_set.get_values(ablated_model.column_names)
        other_logits["without_rule"] = ablated_model.compute_logits(ablated_values)
    return {
        "fold": fold_number,
        "selected": model.column_names,
        "training": model.training,
        "people": {"row": test_set.rows, **predictions.to_dict("list")},
        "other_logits": {"row": test_set.rows, **other_logits},
    }
