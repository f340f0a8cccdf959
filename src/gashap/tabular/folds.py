"""Stratified row samples, and stratified folds that keep each subject's rows together."""

import numpy as np
from numpy.typing import ArrayLike, NDArray

from gashap.stats.cross_validation import assign_balanced_folds


def encode_subjects(subjects: ArrayLike | None, row_count: int) -> NDArray:
    """Return each row's subject index, consecutive from 0. If `subjects` is None, each row is a subject."""
    if subjects is None:
        return np.arange(row_count)
    subject_indices = np.unique(np.asarray(subjects), return_inverse=True)[1]
    if subject_indices.shape != (row_count,):
        raise ValueError(
            f"Expected one subject for each of the {row_count} rows, got shape {subject_indices.shape}."
        )
    return subject_indices


def compute_subject_labels(labels: NDArray, subject_indices: NDArray) -> NDArray:
    """Return each subject's majority label, from the label (0 or 1) and subject index of each row."""
    return (2 * np.bincount(subject_indices, labels) >= np.bincount(subject_indices)).astype(int)


def assign_folds(labels: NDArray, subjects: ArrayLike | None, fold_count: int, seed: int) -> NDArray:
    """Assign the subjects to stratified folds in random order, and return each row's fold index.

    Parameters
    ----------
    labels, subjects
        Each row's label (0 or 1) and subject. If `subjects` is None, each row is a subject.
    """
    subject_indices = encode_subjects(subjects, len(labels))
    subject_labels = compute_subject_labels(labels, subject_indices)
    order = np.lexsort((np.random.default_rng(seed).random(len(subject_labels)), subject_labels))
    strata = [(label,) for label in subject_labels[order].tolist()]
    subject_folds = np.empty(len(order), int)
    subject_folds[order] = assign_balanced_folds(strata, fold_count)
    return subject_folds[subject_indices]


def sample_rows(labels: NDArray, max_rows: int, seed: int) -> NDArray:
    """Return the sorted indices of a stratified sample of about `max_rows` rows.

    A rare class keeps up to a tenth of `max_rows`, even where that exceeds its proportion.
    """
    if len(labels) <= max_rows:
        return np.arange(len(labels))
    rng = np.random.default_rng(seed)
    class_indices = [np.flatnonzero(labels == label) for label in (0, 1)]
    samples = [
        rng.permutation(indices)[: max(len(indices) * max_rows // len(labels), max_rows // 10)]
        for indices in class_indices
    ]
    return np.sort(np.concatenate(samples))
