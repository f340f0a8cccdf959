import numpy as np
import pytest

from gashap.config.resolution import resolve_settings
from gashap.selection.genetic_algorithm import (
    apply_crossover,
    compute_roulette_probabilities,
    encode_scores,
    evolve_population,
    intersect_chromosomes,
    mutate_chromosomes,
    resize_population,
    select_survivors,
)

DEFAULT, PAPER = (resolve_settings({"preset": preset}).search for preset in ("default", "paper"))


@pytest.mark.parametrize(
    ("cuts", "genes"),
    [([0.3, 0.5, 0.7], [0, 0, 0, 1, 1, 2, 2, 3, 3, 3]), ([0.4, 0.6, 0.8], [0, 0, 0, 0, 1, 1, 2, 2, 3, 3])],
)
def test_encode_scores_assigns_genes_by_rank(cuts, genes):
    ranks = np.random.default_rng(0).permutation(10)
    np.testing.assert_array_equal(encode_scores(ranks[None] ** 2, cuts)[0], np.array(genes)[ranks])


def test_encode_scores_assigns_lower_gene_to_ties():
    assert encode_scores(np.array([[0, 0, 0, 7, 0]]), [0.3, 0.5, 0.7]).tolist() == [[0, 0, 0, 3, 0]]


@pytest.mark.parametrize(
    ("fitness", "expected"),
    [([1, 3, 4], [1 / 8, 3 / 8, 1 / 2]), ([-3, -2, 0], [0, 1 / 4, 3 / 4]), ([0, 0], [1 / 2, 1 / 2])],
)
def test_roulette_probabilities_follow_equation_8(fitness, expected):
    np.testing.assert_allclose(compute_roulette_probabilities(np.array(fitness, float)), expected)


def test_apply_crossover_switches_parent_at_point():
    children = apply_crossover(np.full((2, 4), 1), np.full((2, 4), 2), np.array([1, 4]))
    assert children.tolist() == [[1, 2, 2, 2], [1, 1, 1, 1]]


def test_mutate_chromosomes_changes_at_most_one_gene_or_omits_one_region():
    rng = np.random.default_rng(0)
    population = rng.integers(4, size=(500, 30), dtype=np.uint8)
    mutants = mutate_chromosomes(population, 0, rng)
    assert set((mutants != population).sum(axis=1)) == {0, 1}
    assert set(mutants[mutants != population]) == {0, 1, 2, 3}
    reduced = mutate_chromosomes(population, 1, rng)
    assert set((population > 0).sum(axis=1) - (reduced > 0).sum(axis=1)) == {1}


def test_resize_population_keeps_all_chromosomes_when_growing():
    rng = np.random.default_rng(0)
    population = rng.integers(4, size=(500, 30), dtype=np.uint8)
    resized = resize_population(population, 600, rng)
    assert len(resized) == 600
    np.testing.assert_array_equal(resized[:500], population)


@pytest.mark.parametrize("order", [[0, 1, 2, 3], [3, 1, 0, 2]])
def test_select_survivors_breaks_ties_by_region_count(order):
    population = np.array([[1, 1, 0], [0, 3, 0], [0, 0, 2], [0, 0, 2]], np.uint8)
    survivors = select_survivors(population[order], np.zeros(4), 3, distinct=True)
    assert survivors.chromosomes.tolist() == [[0, 0, 2], [0, 3, 0], [1, 1, 0]]


@pytest.mark.parametrize("seed", range(3))
def test_evolve_population_reaches_known_optimum_monotonically(seed):
    rng = np.random.default_rng(seed)
    optimum = rng.integers(4, size=40) * (rng.random(40) < 0.2)
    population = rng.integers(4, size=(40, 40), dtype=np.uint8)
    generations = list(
        evolve_population(population, lambda rows: -1.0 * (rows != optimum).sum(axis=1), DEFAULT, rng)
    )
    np.testing.assert_array_equal(generations[-1].chromosomes[0], optimum)
    best_fitness = [generation.fitness[0] for generation in generations]
    assert best_fitness == sorted(best_fitness)
    assert best_fitness.count(0) == DEFAULT.patience + 1


def test_evolve_population_stops_below_min_mean_gain():
    rng = np.random.default_rng(0)
    population = rng.integers(4, size=(20, 96), dtype=np.uint8)
    generations = evolve_population(population, lambda rows: 0.975 / (rows > 0).sum(axis=1), PAPER, rng)
    assert len(list(generations)) == 2


def test_evolve_population_converges_on_large_atlas():
    rng = np.random.default_rng(0)
    costs = np.where(np.arange(1000) < 3, -100, 1)  # only the first three regions raise the fitness
    population = rng.integers(4, size=(40, len(costs)), dtype=np.uint8)
    *_, last = evolve_population(population, lambda rows: -((rows > 0) @ costs), DEFAULT, rng)
    assert np.flatnonzero(last.chromosomes[0]).tolist() == [0, 1, 2]


def test_intersect_chromosomes_keeps_largest_gene():
    assert intersect_chromosomes(np.array([[1, 2, 0, 3], [3, 0, 2, 0]], np.uint8)).tolist() == [3, 0, 0, 0]
