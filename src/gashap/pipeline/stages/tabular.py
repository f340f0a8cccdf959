"""The cleaning and training jobs of the `tabular` target.

The other jobs are in `tabular_*` modules, because a job reruns when any module that it imports changes, and
because matplotlib and niapy are slow to import.
"""

import logging

from gashap.config.settings import Settings
from gashap.io.storage import PathLike, write_json
from gashap.io.tables import write_table
from gashap.tabular.cleaning import clean_table
from gashap.tabular.cross_validation import evaluate_fold
from gashap.tabular.dataset import read_dataset, write_dataset
from gashap.tabular.label_rules import find_label_rule
from gashap.tabular.model import write_model
from gashap.tabular.training import fit_model

logger = logging.getLogger(__name__)


def prepare_dataset(
    table_path: PathLike, settings: Settings, dataset_path: PathLike, cleaned_path: PathLike
) -> None:
    """Clean a table and search for a label rule. Write the dataset, and its usable columns as a table."""
    dataset = clean_table(table_path, settings.label, settings.tabular)
    dataset.rule = find_label_rule(dataset, settings.tabular.leak_accuracy)
    row_count, column_count = dataset.values.shape
    logger.info("%d rows, %d subjects, %d usable columns.", row_count, dataset.subject_count, column_count)
    for name, reason in dataset.excluded.items():
        logger.info("Column %r is excluded. %s", name, reason)
    for note in (*dataset.notes, *dataset.warnings):
        logger.info(note)
    if dataset.rule:
        logger.warning("A rule reproduces the label: %s", dataset.rule["text"])
    cleaned_table = dataset.format_table()
    if dataset.id_column and dataset.subject_count < row_count:
        cleaned_table.insert(0, dataset.id_column, dataset.subjects)
    write_table(cleaned_path, cleaned_table)
    write_dataset(dataset_path, dataset)


def score_fold(dataset_path: PathLike, fold_number: int, settings: Settings, result_path: PathLike) -> None:
    """Evaluate the outer fold `fold_number` (from 1), and write its result as JSON."""
    dataset = read_dataset(dataset_path)
    result = evaluate_fold(dataset, fold_number, settings.tabular, settings.seed)
    selected_count = len(result["selected"])
    logger.info("Fold %d selected %d of %d columns.", fold_number, selected_count, len(dataset.columns))
    write_json(result_path, result)


def fit_final_model(dataset_path: PathLike, settings: Settings, model_path: PathLike) -> None:
    """Fit the model to all rows, and write it for the prediction of new rows."""
    model = fit_model(read_dataset(dataset_path), settings.tabular, settings.seed)
    logger.info("The saved model uses %s.", ", ".join(model.column_names))
    write_model(model_path, model)
