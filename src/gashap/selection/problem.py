"""The data that a search for regions runs on."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from gashap.features.covariates import Term, encode_terms
from gashap.spatial.region_masks import Gene, RegionMasks
from gashap.tasks.base import Task

# From a population (chromosome, region) to its logits (chromosome, scan).
LogitFunction = Callable[[np.ndarray], np.ndarray]


@dataclass(frozen=True, eq=False)
class SelectionProblem:
    """Out-of-fold scans, and their logits under any mask.

    Attributes
    ----------
    scans
        A row for each scan, with its `subject`, its `label`, and the name of the `network` that scores it.
    full_logits
        Shape (scan): the logits without a mask.
    compute_logits, estimate_logits
        The networks, and their linear surrogate.
    is_regional
        Whether the networks read parcel means, and so take regions whole.
    has_logit_attributions
        Whether the surrogate is on the scale of the logits. Attributions of a probability are not.
    covariate_terms
        What the fitness and the tests are adjusted for. `scans` has their columns.
    """

    task: Task
    scans: pd.DataFrame
    full_logits: np.ndarray
    masks: RegionMasks
    compute_logits: LogitFunction
    estimate_logits: LogitFunction
    is_regional: bool = False
    has_logit_attributions: bool = True
    covariate_terms: tuple[Term, ...] = ()

    @cached_property
    def design(self) -> np.ndarray:
        return encode_terms(self.scans, self.covariate_terms)

    @cached_property
    def labels(self) -> np.ndarray:
        return self.scans["label"].to_numpy()

    @cached_property
    def network_indices(self) -> np.ndarray:
        return pd.factorize(self.scans["network"])[0]

    @cached_property
    def single_region_logits(self) -> np.ndarray:
        """Shape (region, scan): the logits with each region alone, from the surrogate where it is valid."""
        population = Gene.KEEP * np.eye(len(self.masks), dtype=np.uint8)
        return (self.estimate_logits if self.has_logit_attributions else self.compute_logits)(population)

    def run_null_tests(self, population: np.ndarray) -> np.ndarray:
        """Shape (chromosome, 2): each mask's concordance (AUC) within networks, and its p."""
        logits = self.compute_logits(population)
        tests = [
            self.task.run_null_test(self.scans.assign(logit=row), "network", self.design) for row in logits
        ]
        return np.reshape(tests, (-1, 2))
