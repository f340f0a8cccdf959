"""Applying QC verdicts to a cohort, and checking that the remaining scans can give a valid result."""

from collections.abc import Mapping, Sequence
from typing import Any

import pandas as pd

from gashap.cohort.names import build_scan_key
from gashap.cohort.sample_size import describe_size_problem
from gashap.cohort.split import GroupAssignment, SplitAssignment, find_missing_groups
from gashap.config.inputs import SplitSettings
from gashap.spatial.grid import VOXEL_ML


def build_qc_table(
    scan_records: Sequence[Mapping[str, Any]],
    qc_records: Sequence[Mapping[str, Any]],
    qc_overrides: Mapping[str, Mapping[str, str]],
) -> pd.DataFrame:
    """Tabulate each scan's verdict after the user's overrides, followed by its QC metrics.

    Parameters
    ----------
    scan_records
        From `Cohort.list_scan_records`.
    qc_records
        For each scan, in the same order: `status`, `reason`, `image_sha256` and any metrics.
    qc_overrides
        The user's `status` and `reason`, by scan key.
    """
    rows = []
    for scan, qc_record in zip(scan_records, qc_records, strict=True):
        verdict = _resolve_verdict(qc_record, qc_overrides.get(scan["scan"]))
        scan_fields = {name: scan[name] for name in ("scan", "session", "group")}
        row = {"subject": scan["subject"], **verdict, **scan_fields}
        rows.append(row | {name: value for name, value in qc_record.items() if name not in row})
    return pd.DataFrame(rows)


def compute_intracranial_volumes(qc_table: pd.DataFrame, registered: bool) -> pd.Series:
    """Return each scan's intracranial volume in mL, or NaN.

    Without morphometry it is the template's volume divided by the scan-to-MNI `determinant`, which says
    nothing about scans that were already `registered`.
    """
    measures = qc_table.reindex(columns=["intracranial_volume_ml", "determinant"]).apply(pd.to_numeric)
    volumes, determinants = measures["intracranial_volume_ml"], measures["determinant"]
    if registered or not (volumes.isna() & determinants.notna()).any():
        return volumes
    from gashap.spatial.template import load_brain_mask  # nibabel and SciPy are slow to import

    return volumes.fillna(VOXEL_ML * int(load_brain_mask().sum()) / determinants.where(determinants > 0))


def join_assignments(scans: pd.DataFrame, assignments: Mapping[str, SplitAssignment]) -> pd.DataFrame:
    """Add the columns `partition` and `fold` to `scans`, which needs the column `subject`."""
    rows = [assignments[build_scan_key(subject)] for subject in scans["subject"]]
    return scans.join(pd.DataFrame(rows, index=scans.index))


def find_duplicate_problems(scans: pd.DataFrame) -> list[str]:
    """Return a message for each `image_sha256` that several rows of `scans` have, naming their `scan`."""
    return [
        f"{' and '.join(keys)} are the same image. Remove all but one from the cohort."
        for _, keys in scans.groupby("image_sha256", sort=False)["scan"]
        if len(keys) > 1
    ]


def find_exclusion_problems(
    scans: pd.DataFrame, settings: SplitSettings, seed: int, max_excluded_fraction: float
) -> list[str]:
    """Return a message for each limit that the exclusions violate.

    Parameters
    ----------
    scans
        One row per scan, excluded or not, with `subject`, `group`, `status`, `partition` and `fold`.
    max_excluded_fraction
        The maximum fraction of a group's subjects that may have no usable scan.
    """
    usable_scans = scans[scans["status"] == "ok"]
    problems = []
    for group, group_scans in scans.groupby("group"):
        subject_count = group_scans["subject"].nunique()
        excluded_count = subject_count - usable_scans["subject"][usable_scans["group"] == group].nunique()
        if excluded_count > max_excluded_fraction * subject_count + 1e-9:
            problems.append(
                f"Exclusions take {excluded_count} of the {subject_count} subjects in {group}, so the rest "
                "may not be representative. Fix the scans, override QC verdicts (selection.overrules), "
                f"or raise selection.max_excluded_share, now {max_excluded_fraction:g}."
            )
    groups = sorted(set(scans["group"]))
    all_members, usable_members = _list_members(scans), _list_members(usable_scans)
    if missing_groups := find_missing_groups(usable_members, groups, settings):
        problems.append(
            f"Too few subjects remain after exclusions: there is {' and '.join(missing_groups)}. "
            "Fix the scans, add subjects, or lower split.folds."
        )
    elif not describe_size_problem(all_members, groups, settings, seed) and (
        problem := describe_size_problem(usable_members, groups, settings, seed)
    ):
        problems.append(f"Too few subjects remain after exclusions. {problem}")
    return problems


def _resolve_verdict(qc_record: Mapping[str, Any], override: Mapping[str, str] | None) -> dict[str, Any]:
    status, reason = qc_record["status"], qc_record["reason"] or ""
    if override is None or override["status"] == status:
        return {"status": status, "reason": reason, "overruled": False}
    if not qc_record["image_sha256"]:
        reason = f"{reason} (it gave no valid image, so this cannot be overruled)"
        return {"status": status, "reason": reason, "overruled": False}
    phrases = [f"kept by the user despite: {reason}" if status != "ok" else "excluded by the user"]
    if override["reason"] not in ("", reason):
        phrases.append(f"({override['reason']})")
    return {"status": override["status"], "reason": " ".join(phrases), "overruled": True}


def _list_members(scans: pd.DataFrame) -> list[GroupAssignment]:
    rows = scans.drop_duplicates("subject").itertuples()
    return [(row.group, SplitAssignment(row.partition, row.fold)) for row in rows]
