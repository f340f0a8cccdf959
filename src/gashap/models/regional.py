"""A trained regional network: parcel means, one layer of ReLUs, and a logit."""

from collections.abc import Mapping
from dataclasses import dataclass, field, fields
from typing import Any

import numpy as np

from gashap.features.covariate_adjustment import CovariateAdjustment
from gashap.features.parcellation import Parcellation
from gashap.features.regional_scaling import RegionalScaling, transform_means
from gashap.models.base import Network
from gashap.spatial.window import Window


@dataclass(eq=False)
class RegionalNetwork(Network):
    """The logit is `relu(inputs @ hidden_kernel + hidden_bias) @ readout + output_bias`."""

    kind = "regional"

    window: Window
    parcellation: Parcellation
    scaling: RegionalScaling
    hidden_kernel: np.ndarray
    hidden_bias: np.ndarray
    readout: np.ndarray
    output_bias: np.ndarray
    adjustment: CovariateAdjustment = field(default_factory=CovariateAdjustment)

    def get_input_shape(self) -> tuple[int, ...]:
        return self.scaling.parcels.shape

    def extract_features(self, image: np.ndarray) -> np.ndarray:
        return self.parcellation.compute_means(image)

    def transform_features(self, features: np.ndarray) -> np.ndarray:
        return transform_means(features)

    def convert_mask(self, mask: np.ndarray) -> np.ndarray:
        return self.compute_coverage(mask)[self.scaling.parcels]

    def build_heatmap(self, attributions: np.ndarray) -> np.ndarray:
        sums = np.bincount(self.scaling.parcels, attributions, len(self.parcellation.roots))
        return self.window.crop_volume(self.parcellation.distribute_sums(sums))

    def compute_coverage(self, mask: np.ndarray) -> np.ndarray:
        """The fraction of each parcel that lies in `mask`, a volume in the window."""
        return self.parcellation.compute_means(self.window.embed_volume(mask))[:, 0].round(9)

    def compute_logits(self, hidden_sums: np.ndarray) -> np.ndarray:
        """The logits (...) from the hidden layer's sums (..., unit) before their bias."""
        return np.asarray(np.maximum(hidden_sums + self.hidden_bias, 0) @ self.readout + self.output_bias)

    def export_arrays(self) -> dict[str, np.ndarray]:
        """The contents of network.npz."""
        arrays = {"window": np.array(self.window), **self.adjustment.export_arrays()}
        for part in (self, self.parcellation, self.scaling):
            values = {entry.name: getattr(part, entry.name) for entry in fields(part)}
            arrays |= {name: value for name, value in values.items() if isinstance(value, np.ndarray)}
        return arrays

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, Any]) -> "RegionalNetwork":
        """Invert `export_arrays`."""
        parcellation = Parcellation(*(arrays[entry.name] for entry in fields(Parcellation)))
        scaling = RegionalScaling(*(arrays[entry.name] for entry in fields(RegionalScaling)))
        weights = {entry.name: arrays[entry.name] for entry in fields(cls)[3:-1]}
        adjustment = CovariateAdjustment.from_arrays(arrays)
        return cls(
            Window.from_rows(arrays["window"]),
            parcellation,
            scaling,
            adjustment=adjustment,
            **weights,
        )
