"""One-to-one matching of cases and controls by sex and age."""

from collections.abc import Sequence

import numpy as np

from gashap.cohort.listing import Listing, Scan


def keep_matched_subjects(listing: Listing, case: str, max_age_difference: float) -> None:
    """Keep the maximum number of same-sex pairs, with the minimum sum of squared age differences.

    Parameters
    ----------
    case
        The group of the cases. All other scans are controls.
    max_age_difference
        In years, between the first scans of a pair.
    """
    first_scans = [scans[0] for _, scans in sorted(listing.group_by_subject().items())]
    eligible_scans = [scan for scan in first_scans if scan.age is not None and scan.sex]
    if first_scans and not eligible_scans:
        listing.problems.append(
            "Matching needs age and sex, and no subject has both. Add them, or set selection.match to none."
        )
        return
    matched_subjects = set()
    for sex in {scan.sex for scan in eligible_scans}:
        cases = [scan for scan in eligible_scans if scan.sex == sex and scan.group == case]
        controls = [scan for scan in eligible_scans if scan.sex == sex and scan.group != case]
        matched_subjects |= _match_pairs(cases, controls, max_age_difference)
    eligible_subjects = {scan.subject for scan in eligible_scans}
    for scan in listing.scans:
        if scan.subject not in eligible_subjects:
            listing.record_left_out(scan, "cannot be matched without age and sex")
        elif scan.subject not in matched_subjects:
            listing.record_left_out(scan, f"no match of the same sex within {max_age_difference:g} years")
    listing.scans = [scan for scan in listing.scans if scan.subject in matched_subjects]


def _match_pairs(cases: Sequence[Scan], controls: Sequence[Scan], max_age_difference: float) -> set[str]:
    """Solve the assignment problem, and return the IDs of the matched subjects."""
    from scipy.optimize import linear_sum_assignment  # slow to import, and most studies do not match

    ages = [np.array([scan.age for scan in scans], dtype=float) for scans in (cases, controls)]
    differences = np.abs(np.subtract.outer(*ages))
    is_allowed = differences <= max_age_difference + 1e-9
    # One forbidden pair costs more than all allowed ones together.
    forbidden_cost = 1 + len(cases) * max_age_difference**2
    rows, columns = linear_sum_assignment(np.where(is_allowed, differences**2, forbidden_cost))
    return {
        scan.subject
        for row, column in zip(rows, columns, strict=True)
        if is_allowed[row, column]
        for scan in (cases[row], controls[column])
    }
