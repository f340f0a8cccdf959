"""Imputation, scaling and one-hot encoding, fitted to the training rows only."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from gashap.tabular.columns import Column

MISSING_LEVEL = -1
MAX_LEVELS = 20
MIN_LEVEL_ROWS = 5
MIN_LEVEL_FRACTION = 0.02
# Clipping keeps a single outlier from determining a prediction.
MAX_Z_SCORE = 5.0
# In multiples of the distance between the 5th and 95th percentiles.
OUTLIER_DISTANCE = 10


@dataclass(frozen=True)
class Encoding:
    """The transform of one column to features. The field names are keys of model.json.

    Attributes
    ----------
    levels
        The level indices that get an indicator feature. If empty, the column is one scaled feature.
    fill, centre, scale
        The imputed value, the mean and the scale of a scaled feature.
    """

    levels: Sequence[int] = ()
    fill: float = 0.0
    centre: float = 0.0
    scale: float = 1.0

    def encode_values(self, values: NDArray) -> NDArray:
        """Convert `values` of shape (row_count,) to features of shape (row_count, feature_count)."""
        if self.levels:
            return np.sqrt(2) * (np.nan_to_num(values, nan=MISSING_LEVEL)[:, None] == self.levels)
        z_scores = (np.nan_to_num(values, nan=self.fill) - self.centre) / self.scale
        return np.clip(z_scores, -MAX_Z_SCORE, MAX_Z_SCORE)[:, None]


def fit_encoding(column: Column, values: NDArray) -> Encoding:
    """Fit the encoding of one column to its training `values`, which are NaN where missing.

    Numeric and binary columns are imputed with their median. In other columns, missing is a level.
    """
    if len(column.levels) > 2:
        levels, counts = np.unique(np.nan_to_num(values, nan=MISSING_LEVEL), return_counts=True)
        frequent_count = np.count_nonzero(counts >= max(MIN_LEVEL_ROWS, MIN_LEVEL_FRACTION * len(values)))
        retained_indices = np.argsort(-counts, kind="stable")[: np.clip(frequent_count, 1, MAX_LEVELS)]
        return Encoding(levels=levels[retained_indices].astype(int).tolist())
    observed_values = values[~np.isnan(values)]
    if not len(observed_values):
        return Encoding()
    median = float(np.median(observed_values))
    imputed_values = np.nan_to_num(values, nan=median)
    if len(np.unique(observed_values)) > 2:
        # One outlier would inflate the scale until all other values had almost the same encoding.
        imputed_values = imputed_values[~mark_outliers(values)]
        scale = imputed_values.std()
    else:
        # One scale for binary columns: a rare level is not amplified, and a total weights them equally.
        scale = np.ptp(observed_values) / 2
    return Encoding(fill=median, centre=float(imputed_values.mean()), scale=float(scale) or 1.0)


def fit_encodings(columns: Sequence[Column], values: NDArray) -> list[Encoding]:
    """Fit the encoding of each column to `values` of shape (row_count, column_count)."""
    return [
        fit_encoding(column, column_values) for column, column_values in zip(columns, values.T, strict=True)
    ]


def encode_columns(encodings: Sequence[Encoding], values: NDArray) -> tuple[NDArray, NDArray]:
    """Encode `values` of shape (row_count, column_count).

    Returns
    -------
    features
        Shape (row_count, feature_count).
    column_indices
        For each feature, the index of the column that it encodes.
    """
    blocks = [
        encoding.encode_values(column_values)
        for encoding, column_values in zip(encodings, values.T, strict=True)
    ]
    return np.hstack(blocks), np.repeat(np.arange(len(blocks)), [block.shape[1] for block in blocks])


def mark_outliers(values: NDArray) -> NDArray:
    """Return the boolean mask of the `values` that are extreme enough to be data entry errors."""
    low, high = np.nanquantile(values, [0.05, 0.95], method="nearest")
    margin = OUTLIER_DISTANCE * (high - low) or np.inf
    return (values < low - margin) | (values > high + margin)
