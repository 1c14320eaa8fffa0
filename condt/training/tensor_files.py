"""Safetensors files with a format version, a JSON header and a checksum."""

import zlib
from pathlib import Path

import torch
from safetensors import SafetensorError, safe_open
from safetensors.torch import save
from torch import Tensor

from condt.errors import InputError
from condt.files import atomic, reading


class Damaged(InputError):
    @classmethod
    def at(cls, path: Path, sign: object) -> "Damaged":
        return cls(f"{path} is damaged ({sign}). Delete it to train again.")


def write_tensors(path: Path, tensors: dict[str, Tensor], header: str, version: str) -> None:
    metadata = {"format": version, "header": header, "checksum": _checksum(tensors, header)}
    with atomic(path) as partial:
        # Not `save_file`, which hides a full disk in an error of its own.
        partial.write_bytes(save(tensors, metadata))


def read_tensors(path: Path, kind: str, version: str) -> tuple[dict[str, Tensor], str]:
    with reading(path):
        if not path.exists():
            raise InputError(f"There is no {kind} at {path}. Train this run first.")
        path.open("rb").close()  # safetensors calls any file that it cannot open missing
        try:
            with safe_open(path, "pt") as file:
                metadata = file.metadata() or {}
                tensors = {key: file.get_tensor(key) for key in file.keys()}  # noqa: SIM118
        except SafetensorError as error:
            raise Damaged.at(path, error) from None
        except RuntimeError as error:  # torch could not map it
            raise OSError(error) from None
    if metadata.get("format") != version or "header" not in metadata:
        raise InputError(
            f"{path} is not a condt {kind} of format {version}. If a later condt wrote it, upgrade."
        )
    # Older files have none.
    if "checksum" in metadata and metadata["checksum"] != _checksum(tensors, metadata["header"]):
        raise Damaged.at(path, "its checksum is wrong")
    return tensors, metadata["header"]


def _checksum(tensors: dict[str, Tensor], header: str) -> str:
    crc = zlib.crc32(header.encode())
    for name, tensor in sorted(tensors.items()):
        crc = zlib.crc32(f"{name} {tensor.dtype} {list(tensor.shape)}".encode(), crc)
        crc = zlib.crc32(tensor.cpu().flatten().view(torch.uint8).numpy().data, crc)
    return f"{crc:08x}"


def prefixed(prefix: object, tensors: dict[str, Tensor]) -> dict[str, Tensor]:
    return {f"{prefix}/{name}": tensor for name, tensor in tensors.items()}


def below(prefix: object, tensors: dict[str, Tensor]) -> dict[str, Tensor]:
    start = f"{prefix}/"
    return {key.removeprefix(start): t for key, t in tensors.items() if key.startswith(start)}
