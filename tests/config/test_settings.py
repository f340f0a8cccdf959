import json
import runpy
from dataclasses import replace
from operator import attrgetter
from pathlib import Path

import pytest
import yaml

from gashap.config.fields import export_settings, import_settings, override_settings, select_settings
from gashap.config.resolution import resolve_settings
from gashap.config.settings import Settings
from gashap.errors import GashapError

ROOT = Path(__file__).parents[2]
CUSTOM = resolve_settings(
    {
        "preset": "paper",
        "seed": 3,
        "split": {"folds": 4},
        "chromosomes": {"cuts": [[0.1, 0.2, 0.3]]},
        "evaluation": {"compare": ["random"]},
    }
)


def test_resolve_settings_prefers_user_value_to_preset():
    training = resolve_settings({"preset": "paper", "training": {"epochs": 7}}).training
    assert (training.epochs, training.optimizer) == (7, "adadelta")


def test_explicit_defaults_serialize_like_implicit_defaults():
    explicit = resolve_settings({"training": {"patience": 0, "epochs": 5}, "seed": 0})
    assert repr(export_settings(explicit)) == repr(export_settings(resolve_settings()))


def test_resolve_settings_coerces_command_line_values():
    settings = resolve_settings(
        {"case": 1, "search": {"rehearse": "false", "region_cost": "2e-2", "patience": "9"}}
    )
    assert settings.case == "1"
    assert (settings.search.rehearse, settings.search.region_cost, settings.search.patience) == (
        False,
        0.02,
        9,
    )


@pytest.mark.parametrize(
    ("config", "message"),
    [
        ({"cohrt": "x"}, "Unknown setting 'cohrt'. Did you mean 'cohort'"),
        ({"training": {"epoch": 1}}, "'training.epoch'. Did you mean 'epochs'"),
        ({"epochs": 1}, "Did you mean 'training.epochs'"),
        ({"preset": "Papers"}, "Did you mean 'paper'"),
        ({"features": "precomputed"}, "'cohort' must be a sheet"),
        ({"training": {"window": "centred"}}, "'training.window' must be 'fitted'"),
        ({"seed": -1}, "'seed': -1 is less than the minimum"),
        ({"attribution": {"output": "case_probability"}}, "search.rehearse"),
    ],
)
def test_resolve_settings_names_invalid_setting(config, message):
    with pytest.raises(GashapError, match=message):
        resolve_settings(config)


def test_generated_reference_and_schema_are_up_to_date():
    expected_files = runpy.run_path(ROOT / "tools/write_config_reference.py")["generate_files"]()
    assert {path.name for path in expected_files} == {"README.md", "config.schema.yaml"}
    for path, expected in expected_files.items():
        assert path.read_text(encoding="utf-8") == expected, "Run python tools/write_config_reference.py"


@pytest.mark.parametrize("overrides", [{}, {"preset": "paper"}])
def test_shipped_config_changes_no_default(overrides):
    shipped = yaml.safe_load((ROOT / "config/config.yaml").read_text())
    assert resolve_settings(shipped | overrides) == resolve_settings(overrides)


@pytest.mark.parametrize("settings", [Settings(), CUSTOM], ids=["default", "custom"])
def test_exported_settings_round_trip_through_json(settings):
    values = json.loads(json.dumps(export_settings(settings)))
    assert import_settings(Settings, values) == settings
    assert resolve_settings(values) == settings


def test_import_settings_fills_defaults_and_ignores_unknown_names():
    assert import_settings(Settings, {"seed": 3, "removed": 1, "split": {"removed": 1}}) == Settings(seed=3)


def test_override_settings_changes_only_named_values_and_is_reversible():
    overridden = override_settings(CUSTOM, seed=4, split={"folds": 9})
    assert overridden == replace(CUSTOM, seed=4, split=replace(CUSTOM.split, folds=9))
    assert override_settings(overridden, seed=3, split={"folds": 4}) == CUSTOM


def test_selected_settings_round_trip_as_partial_settings():
    selected = select_settings(CUSTOM, "seed split.folds split.sites chromosomes")
    assert selected == {
        "seed": 3,
        "split": {"folds": 4, "sites": "ignore"},
        "chromosomes": {"score": "evenness", "cuts": [[0.1, 0.2, 0.3]]},
    }
    partial = import_settings(Settings, selected, is_partial=True)
    assert (partial.seed, partial.split.folds, partial.chromosomes) == (3, 4, CUSTOM.chromosomes)
    assert export_settings(partial) == selected
    assert export_settings(override_settings(partial, seed=4)) == selected | {"seed": 4}


@pytest.mark.parametrize("name", ["case", "search", "split.test_share"])
def test_partial_settings_raise_attribute_error_for_undeclared_setting(name):
    partial = import_settings(Settings, select_settings(CUSTOM, "seed split.folds"), is_partial=True)
    for settings in (partial, override_settings(partial, seed=4)):
        with pytest.raises(AttributeError, match=name.split(".")[-1]):
            attrgetter(name)(settings)
