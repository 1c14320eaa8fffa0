"""Writing so that a file or folder is either whole or absent."""

import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import mkdtemp


@contextmanager
def atomic(path: Path) -> Iterator[Path]:
    """Yield a path to write, which takes the place of `path` if the block succeeds."""
    path.parent.mkdir(parents=True, exist_ok=True)
    scratch = Path(mkdtemp(prefix=f".{path.name}.", dir=path.parent))
    try:
        yield scratch / "partial"
        (scratch / "partial").replace(path)
    finally:
        shutil.rmtree(scratch, ignore_errors=True)
