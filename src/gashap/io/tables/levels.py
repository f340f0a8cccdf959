"""Normalizing the spellings of a categorical column's levels."""

import re
import unicodedata
from collections.abc import Iterable

YES_NO = {**dict.fromkeys(["yes", "y", "true"], "yes"), **dict.fromkeys(["no", "n", "false"], "no")}
# Each vocabulary maps normalized spellings to their canonical level.
VOCABULARIES = {
    "sex": {"f": "f", "female": "f", "woman": "f", "m": "m", "male": "m", "man": "m"},
    "yes_no": YES_NO,
    "checkbox": {**YES_NO, "1": "yes", "x": "yes", "checked": "yes", "": "no", "0": "no", "unchecked": "no"},
}


def normalize_level(text: str, vocabulary: str | None = None) -> str:
    """Return a key that is equal for `Yes` and `yes`, `1` and `1.0`, and the synonyms in `vocabulary`."""
    folded = " ".join(unicodedata.normalize("NFKC", text).casefold().split())
    key = re.sub(r"^([+-]?\d+)[.,]0+$", r"\1", folded)
    return VOCABULARIES[vocabulary].get(key, key) if vocabulary else key


def detect_vocabulary(spellings: Iterable[str]) -> str | None:
    """Return `yes_no` or `sex`, if it applies to a column with these non-missing `spellings`."""
    keys = set(map(normalize_level, spellings))
    # Among other levels, N may abbreviate something else. M beside `male` does not.
    if keys and keys <= YES_NO.keys():
        return "yes_no"
    return "sex" if keys & VOCABULARIES["sex"].keys() else None
