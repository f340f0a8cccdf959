"""From the experiments' masks and the subsample searches to the final mask."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np

from gashap.config.search import SearchSettings
from gashap.selection.fitness import FitnessFunction
from gashap.selection.genetic_algorithm import intersect_chromosomes
from gashap.selection.problem import SelectionProblem
from gashap.spatial.region_masks import Gene


def select_final_regions(
    problem: SelectionProblem,
    experiments: Mapping[str, Mapping[str, int]],
    subsamples: Sequence[Mapping[str, Any]],
    settings: SearchSettings,
    min_frequency: float,
) -> dict[str, Any]:
    """Intersect the experiments' masks, and remove the unstable and the non-significant regions.

    Parameters
    ----------
    experiments
        The genes that each experiment selected, as `RegionMasks.export_genes` gives them.
    subsamples
        The results of `search_subsample`. Without any, every region counts as stable.
    min_frequency
        The fraction of `subsamples` that must have selected a region.

    Returns
    -------
    The final `genes` and each step that led to them, as docs/outputs.md lists them under `search`.
    """
    masks = problem.masks
    shared = intersect_chromosomes(np.array(list(map(masks.import_genes, experiments.values()))))
    stable, frequency = shared, {}
    if subsamples:
        fractions = np.mean([masks.import_genes(search["genes"]) > 0 for search in subsamples], axis=0)
        stable = shared * (fractions >= min_frequency)
        frequency = dict(zip(map(str, masks.atlas.ids), fractions.tolist(), strict=True))
    final, fitness = stable, FitnessFunction(problem, settings)
    # In a regional network no region extends into its neighbor, and two may differ only together.
    if not problem.is_regional:
        final = filter_significant_regions(
            stable, lambda population: problem.run_null_tests(population)[:, 1], settings.max_p_alone
        )
    aucs = [search["left_out_auc"] for search in subsamples if search["left_out_auc"]]
    return {
        "genes": masks.export_genes(final),
        "widespread": fitness.is_widespread,
        "region_cost": round(fitness.region_cost, 5),
        "volume_cost": fitness.volume_cost,
        "experiments": dict(experiments),
        "intersection": masks.export_genes(shared),
        "unstable": masks.export_genes(shared - stable),
        "silent": masks.export_genes(stable - final),
        "searches": len(subsamples),
        "frequency": frequency,
        "left_out_auc": {name: np.mean([row[name] for row in aucs]) for name in next(iter(aucs), ())},
    }


def filter_significant_regions(
    chromosome: np.ndarray, compute_p_values: Callable[[np.ndarray], np.ndarray], max_p: float
) -> np.ndarray:
    """Omit each region of `chromosome` whose p alone is above `max_p`.

    Such a region can raise the fitness without a group difference, by shifting the hidden units so that
    other regions count more. A dilated region is tested undilated, since its rim is other tissue.
    """
    kept, single_regions = chromosome.copy(), np.diag(np.minimum(chromosome, np.uint8(Gene.KEEP)))
    if max_p < 1:
        kept[chromosome > 0] *= compute_p_values(single_regions[chromosome > 0]) <= max_p
    return kept
