import numpy as np
import pandas as pd
import pytest

from gashap.evaluation.regional_effects import RegionalEffects, compare_regions, describe_directions

LABELS = np.repeat([0, 1], 50)  # Cohen's d has a standard error of 0.2
SCANS = pd.DataFrame({"subject": range(100), "label": LABELS})
UNKNOWN_HEAD_SIZES = np.full(100, np.nan)
NOISE = np.tile([-1, 1], 50) * np.sqrt(49 / 50)  # a mean of 0 and a sample variance of 1 in each group


def build_measures(effect_sizes):
    """Shape (scan, region), with a mean of 10 in the controls and exactly the given Cohen's d."""
    return 10 + NOISE[:, None] + np.outer(LABELS, effect_sizes)


def describe_effects(scans, volumes, head_sizes, intensities):
    tables = (
        values if values is None else compare_regions(scans, values, np.nan_to_num(head_sizes)[:, None])
        for values in (volumes, intensities)
    )
    return RegionalEffects(*tables).describe_effects()


def test_describe_directions_is_unclear_within_two_standard_errors():
    directions = describe_directions(pd.Series([-2.05, -1.95, 0.05, 2.05, None]), ("darker", "brighter"))
    assert directions.tolist() == ["darker in cases", "unclear", "unclear", "brighter in cases", "unclear"]


def test_describe_effects_reports_volume_change():
    effects = describe_effects(SCANS, build_measures([-2, 0.39, 0.41]), UNKNOWN_HEAD_SIZES, None)
    assert effects["effect_size"].tolist() == pytest.approx([-2, 0.39, 0.41])
    assert effects["volume_change_percent"].tolist() == [-20, 3.9, 4.1]
    assert effects["direction"].tolist() == ["smaller in cases", "unclear", "larger in cases"]


def test_describe_effects_reports_intensity_without_volumes():
    effects = describe_effects(SCANS, None, UNKNOWN_HEAD_SIZES, build_measures([-0.41, -0.39, 2]))
    assert effects["effect_size"].tolist() == pytest.approx([-0.41, -0.39, 2])
    assert effects["direction"].tolist() == ["darker in cases", "unclear", "brighter in cases"]
    assert effects["volume_change_percent"].isna().all()


def test_describe_effects_prefers_intensity_above_both_thresholds():
    # The intensity's effect must exceed 1.5 times the volume's, and three standard errors.
    volumes, intensities = build_measures([-1, -1, 0.1, 0.1]), build_measures([-1.6, -1.4, 0.61, 0.59])
    effects = describe_effects(SCANS, volumes, UNKNOWN_HEAD_SIZES, intensities)
    assert effects["effect_size"].tolist() == pytest.approx([-1.6, -1, 0.61, 0.1])
    assert effects["direction"].tolist() == [
        "darker in cases",
        "smaller in cases",
        "brighter in cases",
        "unclear",
    ]
    np.testing.assert_array_equal(effects["volume_change_percent"], [np.nan, -10, np.nan, 1])


def test_describe_effects_adjusts_for_head_size_and_counts_each_subject_once():
    head_sizes = 1400 + 200 * LABELS + np.tile(np.repeat(np.linspace(-100, 100, 25), 2), 2)
    volumes = build_measures([-1]) + (head_sizes[:, None] - 1500) / 100  # unadjusted, the cases' are larger
    rows = np.concatenate([np.arange(100), np.full(30, 99)])
    effects = describe_effects(SCANS.iloc[rows], volumes[rows], head_sizes[rows], None)
    assert effects["volume_change_percent"].tolist() == [-10]
    assert effects["effect_size"].tolist() == pytest.approx([-np.sqrt(97 / 98)])  # one more coefficient
