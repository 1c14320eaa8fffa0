"""Hashes that name datasets and runs, and seeds derived from names."""

import hashlib
import json
from pathlib import Path

# Raise one with any change to the code that alters what its stage, and so each later one, yields.
REVISIONS = {"data": 1, "training": 1, "evaluation": 1}


def identity(*parts: object) -> str:
    return hashlib.sha256(json.dumps(parts, sort_keys=True).encode()).hexdigest()[:12]


def derive_seed(*parts: object) -> int:
    """A seed for one purpose, so that no random stream depends on another's use."""
    return int(identity(*parts), 16)


def sha256_of(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
