"""The error that users are meant to read, and the wording that its messages share."""

from collections.abc import Iterable
from difflib import get_close_matches


class InputError(ValueError):
    """Bad settings or data. Commands print the message alone, with no traceback."""


def unknown(kind: str, name: object, valid: Iterable[str]) -> str:
    """Say that `name` is no `kind`, and suggest a valid name if one is close."""
    names = sorted(valid)
    nearest = get_close_matches(str(name).lower(), names, n=1, cutoff=0.6)
    hint = f" Did you mean '{nearest[0]}'?" if nearest else ""
    choices = f" Choose from: {', '.join(names)}." if 0 < len(names) <= 20 else ""
    return f"Unknown {kind} '{name}'.{hint}{choices}"
