"""A trained CNN of the paper's architecture."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np

from gashap.features.covariate_adjustment import CovariateAdjustment
from gashap.features.voxel_scaling import VoxelScaling
from gashap.models.architecture import WEIGHT_NAMES
from gashap.models.base import VoxelNetwork
from gashap.spatial.window import Window


@dataclass(eq=False)
class CnnNetwork(VoxelNetwork):
    """`weights` are those of the Keras model, in the order of `WEIGHT_NAMES`."""

    kind = "cnn"

    weights: Sequence[np.ndarray]
    window: Window
    scaling: VoxelScaling
    adjustment: CovariateAdjustment = field(default_factory=CovariateAdjustment)

    @property
    def block_weights(self) -> Sequence[np.ndarray]:
        return self.weights[:-4]

    @property
    def hidden_kernel(self) -> np.ndarray:
        return self.weights[-4]

    @property
    def hidden_bias(self) -> np.ndarray:
        return self.weights[-3]

    @cached_property
    def readout(self) -> np.ndarray:
        """Each hidden unit's weight in the logit, which is the case's output minus the control's."""
        return self.weights[-2].astype(float) @ [-1, 1]

    def compute_logits(self, hidden_sums: np.ndarray) -> np.ndarray:
        """The logits (...) from the hidden layer's sums (..., unit) before their bias."""
        activations = np.maximum(hidden_sums + self.hidden_bias, 0)
        return (activations * self.readout).sum(axis=-1) + self.weights[-1].astype(float) @ [-1, 1]

    def export_arrays(self) -> dict[str, np.ndarray]:
        """The contents of network.npz."""
        return dict(zip(WEIGHT_NAMES, self.weights, strict=True)) | {
            "window": np.array(self.window),
            "scaling": np.array(self.scaling.kind),
            "mean": self.scaling.mean,
            "gain": self.scaling.gain,
            **self.adjustment.export_arrays(),
        }

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, Any]) -> "CnnNetwork":
        """Invert `export_arrays`."""
        scaling = VoxelScaling(str(arrays["scaling"]), arrays["mean"], arrays["gain"])
        return cls(
            [arrays[name] for name in WEIGHT_NAMES],
            Window.from_rows(arrays["window"]),
            scaling,
            CovariateAdjustment.from_arrays(arrays),
        )
