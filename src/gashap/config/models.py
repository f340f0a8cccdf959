"""Settings of the networks and their attributions."""

from dataclasses import dataclass
from typing import Literal

from gashap.config.fields import define_setting


@dataclass(frozen=True, slots=True)
class TrainingSettings:
    """The network and its training. All settings but the first apply only to the CNN."""

    architecture: Literal["auto", "regional", "cnn"] = define_setting(
        "auto",
        "`regional` reads each region's mean. `cnn` is the paper's Table 1, and reads voxels: with "
        "morphometry, those of the modulated grey matter. `auto` is `cnn` for `features: intensity`, and "
        "`regional` otherwise",
        paper="cnn",
    )
    window: Literal["fitted", "centred"] = define_setting(
        "fitted",
        "`fitted`: the smallest box that holds the brain and every region. `centred`: 80 voxels a side",
        paper="centred",
    )
    scaling: Literal["voxelwise", "centred", "standardised"] = define_setting(
        "voxelwise",
        "`voxelwise`: minus the mean training image, over each voxel's standard deviation. `centred`: over "
        "one standard deviation for all voxels. `standardised`: each scan to mean 0, variance 1",
        paper="standardised",
    )
    least_emphasis: float = define_setting(
        0.01,
        "The minimum voxel weight: that of a voxel around which the training groups do not differ. 1 "
        "weights all voxels equally. Unused with `standardised`",
        paper=1,
        exclusiveMinimum=0,
        maximum=1,
    )
    hidden_units: int = define_setting(
        1024, "The width of the dense layer", minimum=8, maximum=4096, multipleOf=8
    )
    input_dropout: float = define_setting(
        0, "The fraction of voxels dropped in training", paper=0.5, minimum=0, exclusiveMaximum=1
    )
    optimizer: Literal["adam", "adadelta"] = define_setting("adam", "Adadelta has rho 0.95", paper="adadelta")
    block_rate: float = define_setting(
        0.001, "The learning rate of the convolutions", paper=0.05, exclusiveMinimum=0
    )
    dense_rate: float = define_setting(
        2e-05, "The learning rate of the dense layers", paper=0.05, exclusiveMinimum=0
    )
    centre_features: bool = define_setting(
        True, "The dense layer learns from centred features, which takes fewer epochs", paper=False
    )
    small_start: bool = define_setting(
        True,
        "Scale down the initial weights, so that the result depends less on the seed and the first batch",
        paper=False,
    )
    label_smoothing: float = define_setting(
        0.2,
        "The fraction of each label that is spread over both groups, which keeps well-classified scans in "
        "the gradient",
        paper=0,
        minimum=0,
        exclusiveMaximum=1,
    )
    batch_size: int = define_setting(32, "The maximum number of scans in a step", minimum=4)
    least_batches: int = define_setting(
        3,
        "The minimum number of steps in an epoch, as far as each gets a scan of both groups. A small cohort"
        " would otherwise get too few",
        paper=1,
        minimum=1,
    )
    epochs: int = define_setting(5, "The maximum number of epochs", paper=100, minimum=1)
    max_steps: int = define_setting(
        30000, "The maximum number of steps, rounded down to whole epochs", minimum=1
    )
    patience: int = define_setting(
        0,
        "Stop after this many epochs without a better validation loss. 0 trains for all epochs",
        paper=10,
        minimum=0,
    )


@dataclass(frozen=True, slots=True)
class NetworkSettings:
    """A trained network of your own, explained in place of gashap's."""

    model: str | None = define_setting(
        None, "A Keras file. It takes one (x, y, z, 1) image on the MNI 2 mm grid, and gives 1 or 2 outputs"
    )
    trained_on: str | None = define_setting(
        None, "A file with the ID of every subject that the model was trained or tuned on. They are left out"
    )
    axes: Literal["RAS", "LAS"] | None = define_setting(
        None,
        "Where the image's axes point: `RAS` as gashap stores scans, or `LAS` as FSL does. It must be given",
    )
    scaling: Literal["none", "standardised"] = define_setting(
        "none",
        "`none` gives the model the preprocessed image; `standardised` scales each to mean 0, variance 1",
    )
    case_output: int = define_setting(1, "The class that the model calls a case", minimum=0, maximum=1)


@dataclass(frozen=True, slots=True)
class AttributionSettings:
    """The heatmap of each scan."""

    output: Literal["own_logit", "case_probability"] = define_setting(
        "own_logit",
        "What Deep SHAP explains: the logit toward the scan's own group, or the probability of being a case",
        paper="case_probability",
    )
    background: int = define_setting(
        0,
        "The number of training scans of each group in Deep SHAP's background. 0 uses the input of an empty"
        " mask",
        paper=20,
        minimum=0,
        maximum=500,
    )
    engine: Literal["kernels", "shap"] = define_setting(
        "kernels",
        "`shap` is the shap library on TensorFlow; `kernels` gives the same values faster, up to rounding",
    )
