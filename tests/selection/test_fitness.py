from dataclasses import dataclass, replace

import numpy as np
import pytest
from linear_problems import build_linear_problem

from gashap.config.resolution import resolve_settings
from gashap.selection.fitness import FitnessFunction
from gashap.selection.genetic_algorithm import evolve_population

DEFAULT, PAPER = (resolve_settings({"preset": preset}).search for preset in ("default", "paper"))
LABELS = np.array([1, 1, 0, 0])
RELATIVE_GENE_VOLUMES = [0, 0.5, 1, 2]


@dataclass
class StubMasks:
    """The part of `RegionMasks` that the fitness reads."""

    volumes_ml: np.ndarray

    def __len__(self):
        return len(self.volumes_ml)


def build_fitness(settings, labels=LABELS, networks=0, margins=(0, 0), volumes_ml=None):
    """Unmasked logits are 1 or -1. `margins` (region) holds each region's logit toward the true label."""
    volumes_ml = np.outer([10, 1], range(4)) if volumes_ml is None else volumes_ml
    signs = 2.0 * labels - 1
    problem = build_linear_problem(np.outer(signs, margins), labels, networks, masks=StubMasks(volumes_ml))
    return FitnessFunction(replace(problem, full_logits=signs), settings)


def test_accuracy_fitness_follows_equations_5_to_7():
    population = np.array([[3, 0, 1, 2, 0], [0, 0, 2, 0, 0], [0, 0, 0, 0, 0]])
    logits = np.array([[2.0, -1, -3, -1], [1, 1, -1, -1], [1, 1, 1, 1]])
    expected = [0.025 * 3 / 4 + 0.975 / 3, 0.025 + 0.975, 0.025 / 2]
    np.testing.assert_allclose(build_fitness(PAPER)(population, logits), expected)


def test_accuracy_weights_groups_equally():
    assert build_fitness(PAPER, np.array([1, 0, 0, 0, 0])).compute_accuracy(-np.ones(5)) == 0.5


def test_log_loss_fitness_ignores_network_offsets():
    fitness = build_fitness(DEFAULT, networks=[0, 1, 0, 1])
    logits = np.array([[0.5, 0.5, -0.5, -0.5], [7.5, -2.5, 6.5, -3.5], [4, -9, 4, -9]])
    # Platt's targets for two scans a group are 1/4 and 3/4, so the unmasked logits are scaled to log(3).
    expected = [-np.log1p(3**-0.5) - 2 * 0.005 - 13 * 0.0003] * 2 + [-np.log(2)]
    np.testing.assert_allclose(fitness(np.array([[1, 3], [1, 3], [0, 0]]), logits), expected)


@pytest.mark.parametrize("effect_size", [0.7, 1, 3])
def test_log_loss_fitness_prefers_weak_informative_region_to_empty_mask(effect_size):
    labels, networks = np.arange(400) % 2, np.arange(400) // 100
    logits = effect_size * labels + np.random.default_rng(0).normal(size=len(labels))
    problem = build_linear_problem(logits[:, None], labels, networks, masks=StubMasks(np.ones((1, 4))))
    fitness = FitnessFunction(problem, DEFAULT)
    empty_fitness, region_fitness = fitness(np.array([[0], [2]]), np.array([0 * logits, logits]))
    assert region_fitness > empty_fitness


@pytest.mark.parametrize(("shortlist", "expected"), [(3, [2, 2, 2, 0]), (2, [0, 2, 2, 0]), (1, [0, 0, 2, 0])])
def test_widespread_fitness_ranks_regions_by_margin_per_volume(shortlist, expected):
    volumes_ml, margins = np.outer([60, 8, 2, 5], RELATIVE_GENE_VOLUMES), np.array([0.06, 0.04, 0.02, 0])
    fitness = build_fitness(replace(DEFAULT, shortlist=shortlist), margins=margins, volumes_ml=volumes_ml)
    population = 2 * np.array(list(np.ndindex(2, 2, 2, 2)))
    logits = (population > 0) @ np.outer(margins, 2 * LABELS - 1)
    assert population[fitness(population, logits).argmax()].tolist() == expected
    assert fitness.is_widespread == (shortlist < 3)
    assert fitness.constrain_genes(np.arange(4)).tolist() == ([0, 2, 2, 2] if shortlist < 3 else [0, 1, 2, 3])


@pytest.mark.parametrize("seed", range(3))
def test_widespread_search_respects_shortlist_when_surrogate_underestimates_margins(seed):
    rng = np.random.default_rng(seed)
    volumes_ml = np.outer(rng.uniform(2, 10, 30), RELATIVE_GENE_VOLUMES)
    margins = volumes_ml[:, 2] * rng.uniform(0.002, 0.004, 30)
    fitness = build_fitness(replace(DEFAULT, shortlist=5), margins=margins, volumes_ml=volumes_ml)
    network_logits = 9 * np.outer(margins, 2 * LABELS - 1)

    def compute_fitness(population):
        return fitness(population, (population > 0) @ network_logits)

    initial_population = rng.integers(4, size=(40, 30), dtype=np.uint8)
    *_, last = evolve_population(initial_population, compute_fitness, DEFAULT, rng, fitness.constrain_genes)
    assert sorted(last.chromosomes[0][last.chromosomes[0] > 0]) == [2] * 5
