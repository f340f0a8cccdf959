"""The genetic algorithm. A population is a uint8 array of genes, with shape (chromosome, region)."""

from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

import numpy as np

from gashap.config.search import SearchSettings
from gashap.spatial.region_masks import Gene

TOURNAMENT_SIZE = 3
# A search drops about one region in each generation, so a fixed limit would truncate it on a large atlas.
MIN_GENERATION_LIMIT, GENERATIONS_PER_REGION = 500, 4


class Generation(NamedTuple):
    """A population and its fitness, in descending order of fitness."""

    chromosomes: np.ndarray
    fitness: np.ndarray


def encode_scores(scores: np.ndarray, cuts: Sequence[float]) -> np.ndarray:
    """A chromosome for each row of `scores` (scan, region).

    A region's gene is the number of `cuts` that its fraction of lower scores reaches. Tied regions get the
    lower gene, so that their order in the atlas has no effect.
    """
    lower_counts = np.stack([np.searchsorted(np.sort(row), row) for row in scores])
    return np.searchsorted(sorted(cuts), lower_counts / scores.shape[1], side="right").astype(np.uint8)


def evolve_population(
    population: np.ndarray,
    compute_fitness: Callable[[np.ndarray], np.ndarray],
    settings: SearchSettings,
    rng: np.random.Generator,
    constrain_genes: Callable[[np.ndarray], np.ndarray] = np.asarray,
) -> Iterator[Generation]:
    """Yield the initial generation and each later one, until a stopping rule of `settings` applies.

    Parameters
    ----------
    compute_fitness
        From a population to each chromosome's fitness.
    constrain_genes
        From a population to the nearest feasible one.
    """
    size, population = len(population), constrain_genes(population)
    current = select_survivors(population, compute_fitness(population), size, settings.distinct)
    yield current
    stalled_count, generation_limit = 0, settings.generations
    if generation_limit is None:
        generation_limit = max(MIN_GENERATION_LIMIT, GENERATIONS_PER_REGION * population.shape[1])
    for _ in range(generation_limit):
        children = constrain_genes(create_offspring(current, size, settings, rng))
        pool = np.concatenate([current.chromosomes, children])
        pool_fitness = np.concatenate([current.fitness, compute_fitness(children)])
        previous, current = current, select_survivors(pool, pool_fitness, size, settings.distinct)
        yield current
        stalled_count = 0 if current.fitness[0] > previous.fitness[0] else stalled_count + 1
        mean_gain = current.fitness.mean() - previous.fitness.mean()
        if 0 < settings.patience <= stalled_count or 0 <= mean_gain < settings.min_mean_gain:
            return


def select_survivors(chromosomes: np.ndarray, fitness: np.ndarray, count: int, distinct: bool) -> Generation:
    """The `count` fittest, without duplicates if `distinct`. Ties go to fewer regions, then lower genes."""
    keys = np.ascontiguousarray(chromosomes + 1).view(f"S{chromosomes.shape[1]}").ravel()
    order = np.lexsort((keys, np.count_nonzero(chromosomes, axis=1), -fitness))
    if distinct:
        order = order[np.sort(np.unique(keys[order], return_index=True)[1])]
    return Generation(chromosomes[order[:count]], fitness[order[:count]])


def create_offspring(
    generation: Generation, count: int, settings: SearchSettings, rng: np.random.Generator
) -> np.ndarray:
    """`count` children, by parent selection, crossover and mutation."""
    parent_count, length = generation.chromosomes.shape
    if settings.selection == "roulette":
        parents = rng.choice(parent_count, (2, count), p=compute_roulette_probabilities(generation.fitness))
    else:
        parents = rng.integers(parent_count, size=(2, count, TOURNAMENT_SIZE)).min(axis=2)
    points = np.where(rng.random(count) < settings.crossover, rng.integers(1, length + 1, count), length)
    first, second = generation.chromosomes[parents]
    children = apply_crossover(first, second, points)
    is_mutated = rng.random(count) < settings.mutation
    children[is_mutated] = mutate_chromosomes(children[is_mutated], settings.drop_share, rng)
    return children


def compute_roulette_probabilities(fitness: np.ndarray) -> np.ndarray:
    """The paper's Eq. 8. If any `fitness` is negative, all are first shifted so that the lowest is zero."""
    weights = fitness - min(fitness.min(), 0)
    return weights / weights.sum() if weights.any() else np.full(len(weights), 1 / len(weights))


def apply_crossover(first: np.ndarray, second: np.ndarray, points: np.ndarray) -> np.ndarray:
    """Child i has the genes of `first[i]` before the index `points[i]`, and those of `second[i]` from it."""
    return np.where(np.arange(first.shape[1]) < points[:, None], first, second)


def mutate_chromosomes(
    chromosomes: np.ndarray, drop_probability: float, rng: np.random.Generator
) -> np.ndarray:
    """Copies in which one gene gets a random value or, with `drop_probability`, a region is omitted."""
    count = len(chromosomes)
    is_dropping = rng.random(count) < drop_probability
    indices = (rng.random(chromosomes.shape) + is_dropping[:, None] * (chromosomes > 0)).argmax(axis=1)
    mutants = chromosomes.copy()
    mutants[np.arange(count), indices] = np.where(is_dropping, Gene.OMIT, rng.integers(len(Gene), size=count))
    return mutants


def resize_population(population: np.ndarray, size: int, rng: np.random.Generator) -> np.ndarray:
    """`size` chromosomes: a random subset of `population`, or all of it and mutants."""
    if size <= len(population):
        return population[np.sort(rng.permutation(len(population))[:size])]
    return np.concatenate(
        [population, mutate_chromosomes(rng.choice(population, size - len(population)), 0, rng)]
    )


def intersect_chromosomes(chromosomes: np.ndarray) -> np.ndarray:
    """The chromosome of the regions that every row of `chromosomes` holds, each with its largest gene."""
    return chromosomes.max(axis=0) * chromosomes.all(axis=0)
