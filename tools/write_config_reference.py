"""Generate config/README.md and the JSON Schema from the settings' dataclasses. A test checks both."""

import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import yaml

from gashap.config.schema import build_schema

ROOT = Path(__file__).parents[1]
SCHEMA_HEADER = """# Generated from gashap.config by tools/write_config_reference.py.
$schema: https://json-schema.org/draft/2020-12/schema
"""
INTRODUCTION = """# Settings

Give settings in `config/config.yaml`, in a file named by `--configfile`, or on the command line:

```sh
snakemake --cores 8 --config cohort=study.tsv seed=1 'training={epochs: 8}'
```

An unknown name or a bad value stops the run before any job starts. `preset=paper` changes the defaults
that have an entry under *Paper*; a value that you give takes precedence under either preset.
[docs/inputs.md](../docs/inputs.md) describes the cohort, and
[docs/method.md](../docs/method.md) gives the reasons.
"""


def format_value(value: Any) -> str:
    return "none" if value is None else f"`{value if isinstance(value, str) else json.dumps(value)}`"


def format_section(path: list[str], schema: dict[str, Any]) -> Iterator[str]:
    yield f"\n## {'.'.join(path)}\n\n{schema['description']}.\n" if path else "\n## Top level\n"
    yield "| Setting | Default | Paper | Meaning |\n|---|---|---|---|"
    for name, part in schema["properties"].items():
        if "properties" not in part:
            meaning = part["description"].replace("|", "\\|")
            if any(f"`{choice}`" not in meaning for choice in part.get("enum", ())):
                meaning += f". One of {', '.join(map(format_value, part['enum']))}"
            paper = format_value(part["paper"]) if "paper" in part else ""
            yield f"| `{name}` | {format_value(part['default'])} | {paper} | {meaning} |"
    for name, part in schema["properties"].items():
        if "properties" in part:
            yield from format_section([*path, name], part)


def generate_files() -> dict[Path, str]:
    schema = build_schema()
    schema_text = yaml.safe_dump(schema, sort_keys=False, default_flow_style=None, width=110)
    return {
        ROOT / "config/README.md": INTRODUCTION + "\n".join(format_section([], schema)) + "\n",
        ROOT / "workflow/schemas/config.schema.yaml": SCHEMA_HEADER + schema_text,
    }


if __name__ == "__main__":
    for path, text in generate_files().items():
        path.write_text(text, encoding="utf-8")
