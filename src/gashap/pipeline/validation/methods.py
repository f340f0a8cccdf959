"""Ways to select regions from one study's networks and scans. Each returns a flag for every region."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import numpy as np
from scipy import stats

from gashap.config.fields import override_settings, select_settings
from gashap.config.resolution import resolve_settings
from gashap.pipeline.in_memory_study import InMemoryStudy
from gashap.selection.final_regions import select_final_regions
from gashap.selection.fitness import FitnessFunction
from gashap.selection.genetic_algorithm import intersect_chromosomes
from gashap.selection.search import search_regions
from gashap.spatial.region_masks import Gene
from gashap.utils.random_state import create_rng


def select_by_each_search(study: InMemoryStudy, expected_count: int) -> Iterator[tuple[str, np.ndarray]]:
    """Each method's name and flags. None selects a region if the networks do not beat chance."""
    ablations: dict[str, dict[str, Any]] = {"the stability threshold": {"stability": {"threshold": 0}}}
    if study.settings.get_network_kind() != "regional":
        ablations["the test of each region alone"] = {"search": {"max_p_alone": 1}}
    methods: dict[str, Callable[[], np.ndarray]] = {
        "Default": lambda: study.masks.import_genes(study.get_selection()["genes"]),
        **{
            f"Without {name}": partial(_select_with_changes, study, changes)
            for name, changes in ablations.items()
        },
        "GABM": lambda: study.masks.import_genes(study.get_best_genes("random")),
        "Greedy forward selection": partial(_select_greedily, study),
        "The paper's search": partial(_select_as_published, study),
        "Top mean SHAP, told the true number": partial(_select_top_scores, study, expected_count),
    }
    for name, select in methods.items():
        yield name, select() > 0 if study.is_informative() else np.zeros(len(study.masks), bool)


def _select_with_changes(study: InMemoryStudy, changes: dict[str, Any]) -> np.ndarray:
    settings, experiments = override_settings(study.settings, **changes), study.get_selection()["experiments"]
    selection = select_final_regions(
        study.problem,
        experiments,
        study.get_subsample_searches(),
        settings.search,
        settings.stability.threshold,
    )
    return study.masks.import_genes(selection["genes"])


def _select_as_published(study: InMemoryStudy) -> np.ndarray:
    """Eq. 4 to 8 and the paper's stopping rule, on one network: the first fold's, with its scans."""
    changes = select_settings(resolve_settings({"preset": "paper"}), "chromosomes search")
    single = study.extract_network(study.network_names[0], override_settings(study.settings, **changes))
    settings, rng = single.settings, create_rng(study.settings.seed, "paper")
    fitness = FitnessFunction(single.problem, settings.search)
    populations = map(single.get_initial_population, settings.chromosomes.get_experiments())
    results = [search_regions(single.problem, rows, fitness, settings.search, rng) for rows in populations]
    return intersect_chromosomes(np.array([result.chromosome for result in results]))


def _select_greedily(study: InMemoryStudy) -> np.ndarray:
    """Add whichever whole region most raises the fitness, until none does."""
    fitness, selected = (
        FitnessFunction(study.problem, study.settings.search),
        np.zeros(len(study.masks), np.uint8),
    )
    while True:
        additions = np.uint8(Gene.KEEP) * np.eye(len(selected), dtype=np.uint8)[selected == 0]
        candidates = np.vstack([selected, selected + additions])
        best = fitness(candidates, study.problem.compute_logits(candidates)).argmax()
        if best == 0:
            return selected
        selected = candidates[best]


def _select_top_scores(study: InMemoryStudy, count: int) -> np.ndarray:
    return stats.rankdata(-study.get_heatmap_summary().region_scores.mean(axis=0), "ordinal") <= count
