"""Declaring a setting, and converting settings to and from JSON values."""

from collections.abc import Mapping
from dataclasses import MISSING, field, fields, is_dataclass
from typing import Any, TypeVar, get_args, get_origin

Section = TypeVar("Section")


def define_setting(
    default: Any, description: str, paper: Any = MISSING, excluded: Any = MISSING, **constraints: Any
) -> Any:
    """Declare a dataclass field that is a setting. Its annotation gives the type or the choices.

    Parameters
    ----------
    description
        The entry in config/README.md.
    paper
        The default under `preset=paper`, if it differs.
    excluded
        A value that is invalid although it meets the constraints.
    **constraints
        JSON Schema keywords, such as `minimum=0`.
    """
    schema = {"description": description, **constraints, "default": export_settings(default)}
    if paper is not MISSING:
        schema["paper"] = paper
    if excluded is not MISSING:
        schema["not"] = {"const": excluded}
    return field(default=default, metadata=schema)


def export_settings(value: Any) -> Any:
    """Convert settings, or a section or value of them, to dicts, lists and scalars."""
    if is_dataclass(value):
        names = [entry.name for entry in fields(value) if hasattr(value, entry.name)]
        return {name: export_settings(getattr(value, name)) for name in names}
    return list(map(export_settings, value)) if isinstance(value, tuple) else value


def import_settings(section: type[Section], values: Any, is_partial: bool = False) -> Section:
    """Invert `export_settings`, without validation. Names that `section` lacks are ignored.

    Parameters
    ----------
    is_partial
        Whether reading an absent setting raises an AttributeError. If not, it has its default.
    """
    if get_origin(section) is tuple:
        return section(import_settings(get_args(section)[0], item) for item in values)  # type: ignore[call-arg]
    if not is_dataclass(section):
        # A list for a union such as `Literal["auto"] | tuple[str, ...]`.
        tuple_types = [member for member in get_args(section) if get_origin(member) is tuple]
        return import_settings(tuple_types[0], values) if tuple_types and isinstance(values, list) else values
    instance = object.__new__(section) if is_partial else section()
    for name, annotation in section.__annotations__.items():
        if name in values:
            object.__setattr__(instance, name, import_settings(annotation, values[name], is_partial))
    return instance


def override_settings(settings: Section, **changes: Any) -> Section:
    """Copy `settings` with nested `changes`, such as `search={"patience": 5}`. It may be partial."""
    return import_settings(type(settings), merge_mappings(export_settings(settings), changes), True)


def select_settings(settings: Any, names: str) -> dict[str, Any]:
    """Export the settings with the space-separated `names`, such as "seed split.folds search"."""
    selected: dict[str, Any] = {}
    for name in names.split():
        section, _, key = name.partition(".")
        value = export_settings(getattr(settings, section))
        selected = merge_mappings(selected, {section: {key: value[key]} if key else value})
    return selected


def merge_mappings(base: Mapping[str, Any], changes: Mapping[str, Any]) -> dict[str, Any]:
    """Merge nested mappings. Other values of `changes` replace those of `base`."""
    merged = dict(base)
    for name, value in changes.items():
        is_nested = isinstance(value, Mapping) and isinstance(base.get(name), Mapping)
        merged[name] = merge_mappings(base[name], value) if is_nested else value
    return merged
