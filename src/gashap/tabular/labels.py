"""Detection of a table's label column and of its positive class."""

import re

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from gashap.errors import GashapError, suggest_choices
from gashap.io.tables import normalize_column_name, normalize_level
from gashap.tabular.columns import find_column, format_items, infer_categorical_column

LABEL_NAME_PATTERN = re.compile(r"class(asd.*)?|label|target|outcome|diagnosis|dx|group|status")
POSITIVE_CLASS_NAMES = {
    *("yes", "y", "true", "positive", "pos"),
    *("case", "patient", "asd", "autism", "ad", "malignant"),
}
NEGATIVE_CLASS_NAMES = {
    *("no", "n", "false", "negative", "neg", "0"),
    *("control", "healthy", "normal", "cn", "hc", "benign"),
}


def find_label_column(table: pd.DataFrame, label: str | None, notes: list[str]) -> str:
    """Return the column `label`, or else the only one that matches `LABEL_NAME_PATTERN`, or else the last.

    An inferred choice is appended to `notes`.
    """
    if label is not None:
        return find_column(table, label, "the setting label")
    matches = [name for name in table if LABEL_NAME_PATTERN.fullmatch(normalize_column_name(name))]
    if len(matches) > 1:
        raise GashapError(
            f"{table.attrs['path']}: any of {format_items(map(repr, matches))} could be the label. "
            "Set label=COLUMN."
        )
    name = (matches or list(table))[-1]
    criterion = "by its name" if matches else "as the last column"
    notes.append(f"The label is {name!r}, chosen {criterion}. `label` sets another.")
    return name


def parse_labels(cells: pd.Series, positive_class: str | None, notes: list[str]) -> tuple[NDArray, list[str]]:
    """Convert the text `cells` of the label column to binary labels.

    Parameters
    ----------
    positive_class
        The setting `tabular.positive`. If None, it is inferred from the class names or the class sizes.
    notes
        Receives a note if only the class sizes determined the positive class.

    Returns
    -------
    labels, classes
        0 or 1 for each row, and the names of the negative and the positive class.
    """
    column = infer_categorical_column(cells)
    classes = column.levels
    class_indices = column.parse_cells(cells)[0].astype(int)
    class_sizes = np.bincount(class_indices)
    if len(classes) != 2:
        examples = [
            f"{name!r} (first in row {cells.index[class_indices == index][0]})"
            for index, name in enumerate(classes[:5])
        ]
        count_text = "only one class" if len(classes) == 1 else f"{len(classes)} classes"
        raise GashapError(
            f"{cells.attrs['path']}: the label column {cells.name!r} needs two classes, but has "
            f"{count_text}: {format_items([*examples, *classes[5:]]) or 'it is empty'}. Correct it, or set "
            "label=COLUMN."
        )
    keys = [normalize_level(name, column.vocabulary) for name in classes]
    polarities = [(key in POSITIVE_CLASS_NAMES) - (key in NEGATIVE_CLASS_NAMES) for key in keys]
    if positive_class is not None:
        # YAML parses an unquoted yes as true.
        expected_keys = {
            normalize_level(positive_class, column.vocabulary),
            {"True": "yes", "False": "no"}.get(positive_class),
        }
        if not expected_keys.intersection(keys):
            raise GashapError(
                f"{cells.attrs['path']}: column {cells.name!r} has no class {positive_class!r} (the setting "
                f"tabular.positive). {suggest_choices(positive_class, classes)}"
            )
        positive_index = int(keys[1] in expected_keys)
    elif polarities[0] != polarities[1]:
        positive_index = int(np.argmax(polarities))
    elif any(is_negated := [_is_negation(key, other_key) for key, other_key in (keys, keys[::-1])]):
        positive_index = is_negated.index(False)
    else:
        positive_index = int(class_sizes[1] <= class_sizes[0])
        notes.append(
            f"The positive class is {classes[positive_index]!r}, only because it is not the larger. "
            "Sensitivity, F-score and the sign of SHAP values depend on it: check it, and set "
            "`tabular.positive`."
        )
    labels = (class_indices == positive_index).astype(int)
    return labels, [classes[1 - positive_index], classes[positive_index]]


def _is_negation(key: str, other_key: str) -> bool:
    """Test whether `key` negates `other_key`, as `nondemented` negates `demented`."""
    return normalize_column_name(key) in {
        prefix + normalize_column_name(other_key) for prefix in ("no", "non", "not", "un")
    }
