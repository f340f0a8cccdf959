"""What attribution, selection and prediction need of any network. A backend runs it."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator
from typing import ClassVar

import numpy as np
import pandas as pd

from gashap.config.settings import NetworkKind
from gashap.features.covariate_adjustment import CovariateAdjustment
from gashap.features.covariates import encode_terms
from gashap.features.voxel_scaling import select_channel
from gashap.spatial.window import Window


class Network(ABC):
    """A map on the grid gives *features*. `adjustment` and `scaling` turn those into *inputs*.

    A removed input is 0.
    """

    kind: ClassVar[NetworkKind]
    window: Window
    scaling: Callable[[np.ndarray], np.ndarray]
    adjustment: CovariateAdjustment = CovariateAdjustment()

    @abstractmethod
    def get_input_shape(self) -> tuple[int, ...]:
        """The shape of one scan's inputs."""

    @abstractmethod
    def extract_features(self, image: np.ndarray) -> np.ndarray:
        """The features of a map on the grid, which may have a last axis of channels."""

    @abstractmethod
    def convert_mask(self, mask: np.ndarray) -> np.ndarray:
        """The factor on each input, from 0 to 1, for a boolean `mask` in the window."""

    @abstractmethod
    def build_heatmap(self, attributions: np.ndarray) -> np.ndarray:
        """A volume in the window with the same sum as `attributions`, which has the shape of the inputs."""

    def transform_features(self, features: np.ndarray) -> np.ndarray:
        """One scan's `features` on the scale on which the covariates' effects are additive."""
        return features

    def compute_inputs(self, features: Iterable[np.ndarray], scans: pd.DataFrame) -> Iterator[np.ndarray]:
        """The inputs for each scan's `features`. `scans` has a row for each, with the covariates' columns."""
        for values, design_row in zip(features, encode_terms(scans, self.adjustment.terms), strict=True):
            yield self.scaling(self.adjustment(self.transform_features(values), design_row))


class VoxelNetwork(Network):
    """A network whose inputs are the voxels of its window."""

    def get_input_shape(self) -> tuple[int, ...]:
        return self.window.shape

    def extract_features(self, image: np.ndarray) -> np.ndarray:
        return self.window.crop_volume(select_channel(image))

    def convert_mask(self, mask: np.ndarray) -> np.ndarray:
        return mask

    def build_heatmap(self, attributions: np.ndarray) -> np.ndarray:
        return attributions
