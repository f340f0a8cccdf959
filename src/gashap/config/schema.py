"""The JSON Schema of the settings, generated from their dataclasses."""

from dataclasses import fields, is_dataclass
from types import NoneType
from typing import Any, Literal, get_args, get_origin

from gashap.config.fields import merge_mappings
from gashap.config.settings import Settings

JSON_TYPES = {str: "string", int: "integer", float: "number", bool: "boolean", NoneType: "null"}


def build_schema(annotation: Any = Settings) -> dict[str, Any]:
    """The schema of a type. Besides `default`, a setting may have `paper`, its default under that preset."""
    if is_dataclass(annotation):
        return {
            "description": str(annotation.__doc__).removesuffix("."),
            "type": "object",
            "additionalProperties": False,
            "properties": {
                entry.name: merge_mappings(build_schema(entry.type), entry.metadata)
                for entry in fields(annotation)
            },
        }
    if annotation in JSON_TYPES:
        return {"type": JSON_TYPES[annotation]}
    arguments = get_args(annotation)
    if get_origin(annotation) is tuple:
        return {"type": "array", "items": build_schema(arguments[0])}
    if get_origin(annotation) is Literal:
        return {"enum": list(arguments)} | ({"type": "integer"} if isinstance(arguments[0], int) else {})
    if NoneType not in arguments:
        return {"anyOf": list(map(build_schema, arguments))}
    required = build_schema(arguments[0])  # what remains is `X | None`
    return {"enum": [*required["enum"], None]} if "enum" in required else {"type": [required["type"], "null"]}
