"""A study without files. Each result is computed when it is first needed, so no order of stages is listed."""

import gc
from collections.abc import Callable, Iterable
from functools import cached_property
from typing import Any, TypeVar

import numpy as np
import pandas as pd

from gashap.attribution.summary import HeatmapSummary
from gashap.config.fields import override_settings
from gashap.config.settings import Settings
from gashap.models.base import Network
from gashap.pipeline.stages import explain, search, train
from gashap.pipeline.study import Study
from gashap.preprocessing.regional_volumes import RegionalVolumes
from gashap.selection.genetic_algorithm import encode_scores
from gashap.selection.problem import SelectionProblem
from gashap.spatial.atlas import Atlas
from gashap.spatial.window import Window, select_window
from gashap.utils.random_state import create_rng

Result = TypeVar("Result")


class InMemoryStudy(Study):
    """Trains its own networks, so `settings.network.model` must be unset.

    Parameters
    ----------
    read_map
        From a scan's key to its map on the grid, of the kind that `settings.features` names. Regional
        volumes are its integrals, so they are valid for precomputed maps only.
    get_parcel_means
        The method of another study of the same scans and atlas, which saves reading the maps again.
    """

    def __init__(
        self,
        settings: Settings,
        scans: pd.DataFrame,
        atlas: Atlas,
        read_map: Callable[[str], np.ndarray],
        get_parcel_means: Callable[[Iterable[str]], np.ndarray] | None = None,
    ) -> None:
        super().__init__(settings, scans)
        self._atlas, self._read_map, self._get_parcel_means = atlas, read_map, get_parcel_means
        self._results: dict[tuple[Any, ...], Any] = {}

    @cached_property
    def problem(self) -> SelectionProblem:
        """Shared by all searches, so that no mask is scored twice."""
        return search.build_selection_problem(self)

    def extract_network(self, name: str, settings: Settings) -> "InMemoryStudy":
        """A study under `settings` that explains only this study's trained network `name`."""
        study = InMemoryStudy(settings, self.scans, self._atlas, self._read_map, self.get_parcel_means)
        study.network_names, study._results = [name], {(_train_network, name): self.get_network(name)}
        return study

    def get_atlas(self) -> Atlas:
        return self._atlas

    def get_window(self) -> Window:
        return select_window(self.settings.training.window, self._atlas)

    def read_map(self, scan: str) -> np.ndarray:
        return self._read_map(scan)

    def read_intensities(self, scan: str) -> np.ndarray:
        return self._read_map(scan)

    def get_regional_volumes(self, scans: Iterable[str]) -> tuple[np.ndarray, np.ndarray]:
        regions = RegionalVolumes(self._atlas.labels, self._atlas.ids)
        volumes = np.array([regions.integrate_map(self.read_map(scan)) for scan in scans])
        return volumes, np.full(len(volumes), np.nan)

    def get_parcel_means(self, scans: Iterable[str]) -> np.ndarray:
        if self._get_parcel_means:
            return self._get_parcel_means(scans)
        return np.array([self._run_once(train.average_parcels, scan) for scan in scans])

    def get_network(self, name: str) -> Network:
        return self._run_once(_train_network, name)

    def get_logits(self, network: str) -> pd.DataFrame:
        return self._run_once(train.score_network, network, self.get_network(network))

    def get_cross_validation(self) -> dict[str, Any]:
        return self._run_once(train.assess_networks)

    def get_heatmap(self, scan: str) -> np.ndarray:
        return next(explain.compute_heatmaps(self, [scan]))

    def get_heatmap_summary(self) -> HeatmapSummary:
        return self._run_once(explain.compute_heatmap_summary)

    def get_initial_population(self, experiment: str) -> np.ndarray:
        cuts = self.settings.chromosomes.get_experiments()[experiment]
        return encode_scores(self.get_heatmap_summary().region_scores, cuts)

    def get_best_genes(self, search_name: str) -> dict[str, int]:
        return self.masks.export_genes(
            self._run_once(search.run_search, self.problem, search_name).chromosome
        )

    def get_subsample_searches(self) -> list[dict[str, Any]]:
        stability = self.settings.stability
        searches = list(
            self._run_once(search.run_subsample_searches, self.problem, range(stability.searches))
        )
        for number in range(1, stability.retrain + 1) if stability.searches else ():
            searches += self._run_once(search_retrained_networks, number)
        return searches

    def get_selection(self) -> dict[str, Any]:
        return self._run_once(search.select_regions, self.problem if self.is_informative() else None)

    def _run_once(self, stage: Callable[..., Result], *arguments: Any) -> Result:
        if (key := (stage, *arguments)) not in self._results:
            self._results[key] = stage(self, *arguments)
        return self._results[key]


def search_retrained_networks(study: Study, number: int) -> list[dict[str, Any]]:
    """The subsample searches on a further set of networks, whose seed derives from `number`."""
    seed = int(create_rng(study.settings.seed, f"retrained-{number}").integers(2**31))
    settings = override_settings(study.settings, seed=seed, stability={"retrain": 0})
    retrained = InMemoryStudy(
        settings, study.scans, study.get_atlas(), study.read_map, study.get_parcel_means
    )
    return retrained.get_subsample_searches()


def _train_network(study: Study, name: str) -> Network:
    network, _ = train.train_network(study, name, study.get_window())
    gc.collect()  # traced functions form cycles, which would keep each network's optimizer
    return network
