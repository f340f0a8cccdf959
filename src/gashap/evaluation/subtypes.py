"""A mask for each cluster of the cases' heatmaps."""

from typing import Any

import numpy as np
import pandas as pd
from sklearn.cluster import KMeans
from sklearn.metrics import silhouette_score

from gashap.config.search import SearchSettings
from gashap.errors import GashapError
from gashap.selection.fitness import FitnessFunction
from gashap.selection.problem import SelectionProblem
from gashap.selection.search import search_regions
from gashap.stats.metrics import compute_auc

MIN_CASES_PER_SUBTYPE = 4


def cluster_cases(
    problem: SelectionProblem, region_sums: np.ndarray, subtype_count: int, seed: int
) -> tuple[np.ndarray, float]:
    """Cluster the cases by k-means on `region_sums` (scan, region), their attributions toward the cases.

    Returns
    -------
    Each scan's subtype, numbered from 1 in descending order of size (0 for a control), and the silhouette.
    """
    sums, subjects = pd.DataFrame(region_sums), problem.scans["subject"]
    is_case, networks = problem.labels == 1, problem.network_indices
    # Relative to the controls of the same network, and normalized, so that severity forms no subtype.
    sums -= sums[~is_case].groupby(networks[~is_case]).mean().to_numpy()[networks]
    patterns = sums[is_case].groupby(subjects).mean()
    if len(patterns) < subtype_count * MIN_CASES_PER_SUBTYPE:
        raise GashapError(
            f"{len(patterns)} cases are too few for {subtype_count} subtypes. Lower evaluation.subtypes."
        )
    directions = patterns.to_numpy() / np.linalg.norm(patterns, axis=1, keepdims=True)
    clusters = KMeans(subtype_count, n_init=20, random_state=seed).fit_predict(directions)
    ranks = np.argsort(np.argsort(-np.bincount(clusters), kind="stable")) + 1
    subtypes = subjects.map(pd.Series(ranks[clusters], patterns.index)).fillna(0)
    return subtypes.to_numpy(int), float(silhouette_score(directions, clusters))


def search_subtype(
    problem: SelectionProblem,
    is_member: np.ndarray,
    population: np.ndarray,
    settings: SearchSettings,
    rng: np.random.Generator,
) -> dict[str, Any]:
    """Search for the mask that best separates one subtype from all other scans.

    Parameters
    ----------
    is_member, population
        Shapes (scan) and (scan, region): whether each scan is of the subtype, and its chromosome.

    Returns
    -------
    The number of `cases`, the `genes`, and the AUCs against the controls and against the other cases.
    """
    # Against controls alone, another subtype's regions can help, by shifting the network's hidden units.
    fitness = FitnessFunction(problem, settings, labels=is_member.astype(int))
    best = search_regions(problem, population[is_member], fitness, settings, rng).chromosome
    logits = fitness.normalize_logits(problem.compute_logits(best[None])[0])
    record = {
        "cases": problem.scans["subject"][is_member].nunique(),
        "genes": problem.masks.export_genes(best),
    }
    for name, label in (("controls", 0), ("other_cases", 1)):
        rows = is_member | (problem.labels == label)
        record[f"auc_against_{name}"] = compute_auc(is_member[rows], logits[rows])
    return record
