"""One search for a mask: on the surrogate, and then on the networks."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
import pandas as pd

from gashap.config.search import SearchSettings
from gashap.selection.fitness import FitnessFunction
from gashap.selection.genetic_algorithm import Generation, evolve_population, resize_population
from gashap.selection.problem import LogitFunction, SelectionProblem
from gashap.utils.progress import log_progress

# The paper's population. With a chromosome for every scan, time would grow with the square of the cohort.
MAX_DEFAULT_POPULATION_SIZE = 200


class SearchResult(NamedTuple):
    """The fittest chromosome (region), and a row of scores for each generation."""

    chromosome: np.ndarray
    history: pd.DataFrame


def search_regions(
    problem: SelectionProblem,
    population: np.ndarray,
    fitness: FitnessFunction,
    settings: SearchSettings,
    rng: np.random.Generator,
) -> SearchResult:
    """Evolve the initial `population` (chromosome, region).

    With `settings.rehearse`, it first evolves on the surrogate, and only the finalists reach the networks.
    """
    histories, size = [], settings.population or min(len(population), MAX_DEFAULT_POPULATION_SIZE)
    population = resize_population(population.astype(np.uint8), size, rng)
    if settings.rehearse:
        last, history = _run_generations(population, fitness, problem.estimate_logits, settings, rng)
        histories.append(history.assign(scored_by="heatmaps"))
        population = resize_population(last.chromosomes[: settings.finalists], settings.finalists, rng)
        settings = replace(settings, patience=settings.final_patience)
    last, history = _run_generations(population, fitness, problem.compute_logits, settings, rng)
    history = pd.concat([*histories, history.assign(scored_by="networks")], ignore_index=True)
    return SearchResult(last.chromosomes[0], history.reset_index(names="generation"))


def _run_generations(
    population: np.ndarray,
    fitness: FitnessFunction,
    compute_logits: LogitFunction,
    settings: SearchSettings,
    rng: np.random.Generator,
) -> tuple[Generation, pd.DataFrame]:
    def compute_fitness(chromosomes: np.ndarray) -> np.ndarray:
        return fitness(chromosomes, compute_logits(chromosomes))

    rows: list[dict[str, float]] = []
    generations = evolve_population(population, compute_fitness, settings, rng, fitness.constrain_genes)
    for generation in log_progress(generations, "generation", lambda: f"with {rows[-1]['regions']} regions"):
        best_logits = compute_logits(generation.chromosomes[:1])[0]
        rows.append(
            {
                "fitness": generation.fitness[0],
                "mean_fitness": generation.fitness.mean(),
                "regions": int(np.count_nonzero(generation.chromosomes[0])),
                "accuracy": float(fitness.compute_accuracy(best_logits)),
                "log_loss": float(fitness.compute_loss(best_logits)),
            }
        )
    return generation, pd.DataFrame(rows)
