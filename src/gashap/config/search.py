"""Settings of region selection and evaluation."""

from dataclasses import dataclass
from typing import Literal

from gashap.config.fields import define_setting


@dataclass(frozen=True, slots=True)
class ChromosomesSettings:
    """From a heatmap to a chromosome."""

    score: Literal["strength", "evenness"] = define_setting(
        "strength",
        "`strength`: a region's mean positive SHAP. `evenness`: that over the region's maximum (Eq. 4)",
        paper="evenness",
    )
    cuts: tuple[tuple[float, ...], ...] = define_setting(
        ((0.3, 0.5, 0.7), (0.4, 0.6, 0.8)),
        "For each experiment, the quantiles of the region scores at which genes 1, 2 and 3 begin",
        minItems=1,
        items={"minItems": 3, "maxItems": 3, "items": {"minimum": 0, "maximum": 1}},
    )

    def get_experiments(self) -> dict[str, tuple[float, ...]]:
        """The cuts of each experiment, by its name."""
        return {f"experiment-{number}": cuts for number, cuts in enumerate(self.cuts, start=1)}


@dataclass(frozen=True, slots=True)
class SearchSettings:
    """The genetic algorithm."""

    fitness: Literal["log_loss", "accuracy"] = define_setting(
        "log_loss",
        "`log_loss`: minus the log-loss, minus the two costs below. `accuracy`: Eq. 5",
        paper="accuracy",
    )
    region_cost: float = define_setting(
        0.005,
        "The fitness penalty for each region. With the regional network and an effective n < 100, it is "
        "multiplied by 100 / n",
        minimum=0,
    )
    volume_cost: float = define_setting(
        0.0003, "The fitness penalty for each millilitre of the mask", minimum=0
    )
    shortlist: int = define_setting(
        15,
        "If more regions than this each raise the fitness alone, the mask is limited to this many whole "
        "regions, ranked by margin per millilitre. 0 disables the rule",
        paper=0,
        minimum=0,
    )
    accuracy_weight: float = define_setting(0.025, "In Eq. 5, the weight of the accuracy", minimum=0)
    sparsity_weight: float = define_setting(
        0.975, "In Eq. 5, the weight of one over the number of regions", minimum=0
    )
    population: int = define_setting(
        0,
        "The population size. 0 is one chromosome a heatmap, up to 200. A larger population is filled with "
        "mutants",
        minimum=0,
    )
    selection: Literal["tournament", "roulette"] = define_setting(
        "tournament", "A tournament is among three; roulette is Eq. 8", paper="roulette"
    )
    crossover: float = define_setting(0.4, "The probability of one-point crossover", minimum=0, maximum=1)
    mutation: float = define_setting(
        0.6, "The probability that one gene of a child mutates", minimum=0, maximum=1
    )
    drop_share: float = define_setting(
        0.5, "The fraction of mutations that omit a region", paper=0, minimum=0, maximum=1
    )
    distinct: bool = define_setting(
        True,
        "A chromosome survives only once, so that copies of the best do not fill the population",
        paper=False,
    )
    generations: int | None = define_setting(
        None,
        "The maximum number of generations, on the surrogate and again on the networks. By default 500, or "
        "4 for each region of a larger atlas",
        paper=500,
        minimum=0,
    )
    patience: int = define_setting(
        60,
        "Stop after this many generations without a gain in the best fitness. 0 disables the rule",
        paper=0,
        minimum=0,
    )
    min_mean_gain: float = define_setting(
        0,
        "Stop when a generation raises the mean fitness by less. 0 disables the rule",
        paper=0.001,
        minimum=0,
    )
    rehearse: bool = define_setting(
        True,
        "Evolve first on the linear surrogate, which estimates logits from the heatmaps, and then on the "
        "networks",
        paper=False,
    )
    finalists: int = define_setting(
        10, "The size of the population on the networks, after the surrogate", minimum=2
    )
    final_patience: int = define_setting(5, "`patience` on the networks, after the surrogate", minimum=1)
    max_p_alone: float = define_setting(
        0.01,
        "With a CNN or your own network, each final region must separate the groups alone and undilated, at"
        " this one-sided p. 1 disables the rule",
        paper=1,
        exclusiveMinimum=0,
        maximum=1,
    )


@dataclass(frozen=True, slots=True)
class StabilitySettings:
    """Stability selection: searches on random halves of the subjects."""

    searches: int = define_setting(
        20, "Their number. 0 keeps every region of the intersection", paper=0, minimum=0
    )
    threshold: float = define_setting(
        0.4, "The minimum selection frequency of a final region", minimum=0, maximum=1
    )
    jobs: int = define_setting(
        2, "The number of jobs that share the searches. It does not change the result", minimum=1
    )
    retrain: int = define_setting(
        0,
        "The number of further sets of CNNs, trained from other seeds, each with as many searches. Regional"
        " networks do not depend on the seed, so for them it only adds subsamples",
        minimum=0,
    )


@dataclass(frozen=True, slots=True)
class EvaluationSettings:
    """The final scores, and further sections of the report."""

    calibrate: bool = define_setting(
        True,
        "Fit each mask's threshold and slope on the out-of-fold scans before scoring the test set",
        paper=False,
    )
    random_masks: int = define_setting(
        99, "How many random masks of the final mask's volume it is compared with", minimum=0
    )
    compare: tuple[Literal["random", "integrated_gradients", "occlusion"], ...] = define_setting(
        (),
        "Other initial populations to search from: `random` (GABM), `integrated_gradients`, `occlusion`",
        uniqueItems=True,
    )
    subtypes: int = define_setting(
        0,
        "Cluster the cases' heatmaps into this many subtypes, and search a mask for each. 0 for none",
        minimum=0,
        excluded=1,
    )
