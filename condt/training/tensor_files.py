"""Safetensors files with a format version and a JSON header."""

from pathlib import Path

from safetensors import SafetensorError, safe_open
from safetensors.torch import save
from torch import Tensor

from condt.spec.errors import InputError
from condt.spec.files import atomic


class Damaged(InputError):
    pass


def write_tensors(path: Path, tensors: dict[str, Tensor], header: str, version: str) -> None:
    with atomic(path) as partial:
        # Not `save_file`, which hides a full disk in an error of its own.
        partial.write_bytes(save(tensors, {"format": version, "header": header}))


def read_tensors(path: Path, kind: str, version: str) -> tuple[dict[str, Tensor], str]:
    try:
        with safe_open(path, "pt") as file:
            metadata = file.metadata() or {}
            tensors = {key: file.get_tensor(key) for key in file.keys()}  # noqa: SIM118
    except FileNotFoundError:
        raise InputError(f"There is no {kind} at {path}. Train this run first.") from None
    except (OSError, SafetensorError) as error:
        raise Damaged(f"{path} is damaged ({error}). Delete it to train again.") from None
    if metadata.get("format") != version or "header" not in metadata:
        raise InputError(
            f"{path} is not a condt {kind} of format {version}. If a later condt wrote it, upgrade."
        )
    return tensors, metadata["header"]


def prefixed(prefix: object, tensors: dict[str, Tensor]) -> dict[str, Tensor]:
    return {f"{prefix}/{name}": tensor for name, tensor in tensors.items()}


def below(prefix: object, tensors: dict[str, Tensor]) -> dict[str, Tensor]:
    start = f"{prefix}/"
    return {key.removeprefix(start): t for key, t in tensors.items() if key.startswith(start)}
