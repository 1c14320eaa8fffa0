"""`tf.train.Example` records from a gzipped TFRecord stream, without TensorFlow."""

import gzip
import struct
import zlib
from collections.abc import Iterator
from typing import Any, BinaryIO

import google_crc32c
import numpy as np

from condt.data.sources.download import CorruptData

Example = dict[str, list[Any]]  # a feature is a list of bytes, of floats or of integers

_VARINT, _DELIMITED = 0, 2
_FIXED_WIDTHS = {1: 8, 5: 4}
_BYTES_LIST, _FLOAT_LIST = 1, 2


def read_examples(file: BinaryIO) -> Iterator[Example]:
    """Gzip's own checksum comes only at the very end, so each record's is checked."""
    try:
        with gzip.open(file) as stream:
            if not stream.peek(1):  # gzip takes an empty answer for an empty file
                raise EOFError
            while stream.peek(1):
                (length,) = struct.unpack("<Q", _checked(stream, 8))
                yield _example(_checked(stream, length))
    except EOFError:
        raise CorruptData("it ends too early") from None
    except (gzip.BadGzipFile, zlib.error) as error:
        raise CorruptData(f"it is not valid gzip ({error})") from None


def _checked(stream: gzip.GzipFile, length: int) -> bytes:
    data = stream.read(length)
    stored = stream.read(4)
    if len(stored) < 4:
        raise EOFError
    crc = google_crc32c.value(data)
    masked = ((crc >> 15 | crc << 17) + 0xA282EAD8) & 0xFFFFFFFF
    if masked != int.from_bytes(stored, "little"):
        raise CorruptData("a record has a wrong checksum")
    return data


def _example(message: bytes) -> Example:
    example: Example = {}
    try:
        for _, features in _fields(message):
            for _, entry in _fields(features):
                pair = dict(_fields(entry))
                example[pair[1].decode()] = _feature(pair.get(2, b""))
    except (LookupError, ValueError):
        raise CorruptData("a record is not a tf.train.Example") from None
    return example


def _feature(message: bytes) -> list[Any]:
    """Numbers may be packed into one field or spread over many: joined, both read the same."""
    for kind, values in _fields(message):
        parts = [part for _, part in _fields(values)]
        if kind == _BYTES_LIST:
            return parts
        data = b"".join(parts)
        if kind == _FLOAT_LIST:
            return np.frombuffer(data, "<f4").tolist()
        integers = []
        at = 0
        while at < len(data):
            value, at = _varint(data, at)
            integers.append(value - (value >> 63 << 64))
        return integers
    return []


def _fields(message: bytes) -> Iterator[tuple[int, bytes]]:
    """The number and the undecoded value of each field of a protocol buffer."""
    at = 0
    while at < len(message):
        tag, at = _varint(message, at)
        if tag & 7 == _VARINT:
            length = _varint(message, at)[1] - at
        elif tag & 7 == _DELIMITED:
            length, at = _varint(message, at)
        else:
            length = _FIXED_WIDTHS[tag & 7]
        yield tag >> 3, message[at : at + length]
        at += length


def _varint(data: bytes, at: int) -> tuple[int, int]:
    """The value, and where the next begins."""
    value = shift = 0
    while True:
        byte = data[at]
        value |= (byte & 0x7F) << shift
        shift += 7
        at += 1
        if byte < 0x80:
            return value, at
