"""A cohort that is given as arrays of labels and subjects."""

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from gashap.cohort.sample_size import describe_required_size, describe_size_problem
from gashap.cohort.split import Subject, assign_splits, find_missing_groups
from gashap.config.inputs import SplitSettings
from gashap.errors import GashapError

GROUPS = ("controls", "cases")  # by label


def split_labeled_scans(
    labels: ArrayLike, subjects: ArrayLike | None, settings: SplitSettings, seed: int
) -> pd.DataFrame:
    """A row for each scan, with its `scan` key, `subject`, `label`, `partition` and `fold`.

    Parameters
    ----------
    labels, subjects
        Shape (scan): 1 for a case and 0 for a control, and each scan's subject. Without `subjects`, each
        scan is a subject of its own.

    Raises
    ------
    GashapError
        If the arrays are invalid, or the cohort is too small to split or to pass the null test.
    """
    labels = np.asarray(labels)
    if labels.ndim != 1 or set(labels.tolist()) != {0, 1}:
        raise GashapError("labels must have one value for each scan: 1 for a case and 0 for a control.")
    keys = np.arange(len(labels)).astype(str)
    subjects = keys if subjects is None else np.asarray(subjects)
    if subjects.shape != labels.shape or pd.isna(subjects).any():
        raise GashapError(f"subjects must have a value for each of the {len(labels)} labels.")
    if settings.sites != "ignore" or settings.test_sites:
        raise GashapError("The settings split.sites and split.test_sites need a cohort with a `site` column.")
    scans = pd.DataFrame({"scan": keys, "subject": subjects.astype(str), "label": labels.astype(int)})
    unique = scans.drop_duplicates(["subject", "label"])
    if len(repeated := unique["subject"][unique["subject"].duplicated()]):
        raise GashapError(f"The subject {repeated.iloc[0]} has the label 0 in one scan and 1 in another.")
    cohort = [Subject(row.subject, GROUPS[row.label], "") for row in unique.itertuples()]
    assignments = assign_splits(cohort, settings, seed)
    members = [(subject.group, assignments[subject.key]) for subject in cohort]
    if missing := find_missing_groups(members, GROUPS, settings):
        advice = describe_required_size(members, GROUPS, settings, seed)
        raise GashapError(f"The cohort is too small: there are {' and '.join(missing)}. {advice}")
    if problem := describe_size_problem(members, GROUPS, settings, seed):
        raise GashapError(problem)
    return scans.join(pd.DataFrame([assignments[subject] for subject in scans["subject"]]))
