"""Downloads from unreliable hosts: mirrors are tried in turn, and broken transfers resume.

urllib3's `Retry` cannot do this: it stays on one host, and does not cover a streamed body.
"""

import io
import logging
import os
import re
from collections.abc import Callable, Generator, Iterator, Mapping, Sequence
from contextlib import closing, contextmanager, suppress
from pathlib import Path
from time import monotonic, sleep
from typing import Any

import requests
import urllib3
from filelock import FileLock

from condt.errors import InputError
from condt.files import in_units

PAUSES = (0.0, 2.0, 10.0, 30.0, 60.0, 120.0)  # seconds before each round of all the mirrors
QUICK_ROUNDS = 3  # later rounds skip a host that is up but refuses the file or has a wrong one
MAX_PAUSE = 300.0  # whatever a host asks for; Hugging Face's limits reset within this time
CONNECT_SECONDS = 10.0
STALL_SECONDS = 30.0
MIN_SPEED = 200_000.0  # bytes a second, below which the next mirror is tried
SPEED_SECONDS = 30.0  # over which a host's speed is measured
PROGRESS_SECONDS = 5.0
CHUNK_BYTES = 1 << 16

logger = logging.getLogger(__name__)

# Reads as much of a file as is wanted, and raises CorruptData if that is not the right content.
Check = Callable[[io.BufferedReader], object]


class CorruptData(Exception):
    """The bytes are wrong, but another try or another mirror may give the right ones."""


class _Refused(Exception):
    """The host answered, but not with the file."""


class _Busy(Exception):
    """The host may have the file later, and may say when."""

    def __init__(self, reason: str, headers: Mapping[str, str]) -> None:
        super().__init__(reason)
        # Hugging Face sends `"resolvers";r=0;t=55`: the requests left, and seconds until the reset.
        spent = re.search(r";\s*r=0\s*;\s*t=(\d+)", headers.get("RateLimit", ""))
        self.pause = float(spent[1]) if spent else 0.0
        with suppress(urllib3.exceptions.InvalidHeader):
            self.pause = urllib3.Retry().parse_retry_after(headers.get("Retry-After", ""))


class _Slow(Exception):
    """The host sends the file, but another may send it faster."""


class _SpeedCheck:
    def __init__(self, min_speed: float) -> None:
        self.min_speed = min_speed
        self.since = monotonic()
        self.received = 0

    def count(self, size: int) -> None:
        self.received += size
        seconds = monotonic() - self.since
        if seconds >= SPEED_SECONDS:
            speed = self.received / seconds
            if speed < self.min_speed:
                raise _Slow(f"it sent only {in_units(speed)} a second")
            self.since, self.received = monotonic(), 0


def mirrors(variable: str, defaults: Sequence[str], **fields: str) -> list[str]:
    """The URLs of one file. The environment variable, if set, replaces the default templates."""
    urls = []
    for template in os.environ.get(variable, "").split() or defaults:
        url = template
        for name, value in fields.items():
            url = url.replace(f"{{{name}}}", value)
        if not url.startswith(("http://", "https://")) or "{file}" not in template or "{" in url:
            raise InputError(
                f"{variable} holds '{template}'. It needs http or https URLs with {{file}} in "
                f"them, separated by spaces. Their fields are: {', '.join(fields)}."
            )
        urls.append(url)
    return urls


@contextmanager
def download_lock(path: Path) -> Iterator[None]:
    """Wait until no other job is downloading to `path`."""
    path.parent.mkdir(parents=True, exist_ok=True)
    with FileLock(path.with_name(f".{path.name}.lock")):
        yield


def download(
    urls: Sequence[str], target: Path, check: Check, hint: str, size: int | None = None
) -> None:
    """Download as many bytes as `check` reads to `target`. The caller holds `download_lock`.

    The bytes go to a hidden file until `check` passes, and a later call resumes from that file.
    `hint` ends the error message if every mirror fails.
    """
    target.parent.mkdir(parents=True, exist_ok=True)
    partial = target.with_name(f".{target.name}.partial")
    failures: dict[str, Exception] = {}
    min_speed = MIN_SPEED if len(urls) > 1 else 0.0
    tries, retry_after = 0, 0.0
    while urls and tries < len(PAUSES):
        pause = max(PAUSES[tries], min(retry_after, MAX_PAUSE))
        if pause:
            logger.warning("Trying %s again in %.0f s", target.name, pause)
            sleep(pause)
        for url in urls:
            try:
                _attempt(url, partial, check, size, min_speed)
            except (CorruptData, _Refused, _Busy, _Slow, requests.RequestException) as failure:
                failures[url] = failure
                logger.warning("%s: %s", url, _reason(failure))
            else:
                partial.replace(target)
                return
        retry_after = max(getattr(failures[url], "pause", 0.0) for url in urls)
        if any(isinstance(failures[url], _Slow) for url in urls):
            min_speed /= 2  # not a failed try, because the user's own link may be slow
        else:
            tries += 1
        if tries >= QUICK_ROUNDS:
            urls = [url for url in urls if not isinstance(failures[url], CorruptData | _Refused)]
    tried = "".join(f"\n  {url}: {_reason(failure)}" for url, failure in failures.items())
    raise InputError(f"Could not download {target.name} in {tries} tries:{tried}\n{hint}")


def _reason(failure: Exception) -> str:
    if not isinstance(failure, requests.RequestException):
        return str(failure)
    # requests nests the reprs of several errors. The root cause says what happened.
    cause: BaseException = failure
    while deeper := cause.__cause__ or cause.__context__:
        cause = deeper
    return f"the connection failed ({cause})"


def _attempt(url: str, partial: Path, check: Check, size: int | None, min_speed: float) -> None:
    resumed = partial.is_file() and partial.stat().st_size > 0
    try:
        with closing(_chunks(url, partial, size, min_speed)) as chunks:
            check(io.BufferedReader(_ChunkReader(chunks)))
    except (CorruptData, InputError):
        partial.unlink()
        if not resumed:
            raise
        _attempt(url, partial, check, size, min_speed)  # the bad bytes may be another mirror's


def _chunks(
    url: str, partial: Path, size: int | None, min_speed: float
) -> Generator[bytes, None, None]:
    """What `partial` holds, then the rest from the host, which is added to it."""
    with partial.open("a+b") as file:
        file.seek(0)
        yield from iter(lambda: file.read(CHUNK_BYTES), b"")
        reported = monotonic()
        of = f" of {in_units(size)}" if size else ""
        speed_check = _SpeedCheck(min_speed)  # one for all requests, as each may be brief
        while file.tell() != size:
            start = file.tell()
            try:
                for chunk in _body(url, start, speed_check):
                    file.write(chunk)
                    if size and file.tell() > size:
                        raise CorruptData(f"it is larger than the expected {size:,} bytes")
                    if monotonic() - reported >= PROGRESS_SECONDS:
                        logger.info("%s: %s%s", url, in_units(file.tell()), of)
                        reported = monotonic()
                    yield chunk
                return
            except requests.RequestException as failure:
                if file.tell() == start:
                    raise
                logger.warning("%s: %s; resuming", url, _reason(failure))


def _body(url: str, start: int, speed_check: _SpeedCheck) -> Iterator[bytes]:
    """The file from byte `start` on."""
    headers = {"Accept-Encoding": "identity"} | ({"Range": f"bytes={start}-"} if start else {})
    timeout = CONNECT_SECONDS, STALL_SECONDS
    with requests.get(url, headers=headers, stream=True, timeout=timeout) as response:
        if response.status_code == 416 and start:  # nothing follows `start`
            return
        status = f"HTTP {response.status_code} {response.reason}"
        if response.status_code in (408, 429) or response.status_code >= 500:
            raise _Busy(status, response.headers)
        if response.status_code not in (200, 206):
            raise _Refused(status)
        if response.headers.get("Content-Type", "").startswith("text/html"):
            raise _Refused("it sent a web page in place of the file")
        repeated = start if response.status_code == 200 else 0  # some hosts ignore Range
        while chunk := _read_available(response):
            if repeated < len(chunk):
                yield chunk[repeated:]
            repeated = max(repeated - len(chunk), 0)
            speed_check.count(len(chunk))


def _read_available(response: requests.Response) -> bytes:
    """`iter_content` would wait for a whole chunk, which a trickle may take hours to fill."""
    try:
        return response.raw.read1(CHUNK_BYTES, decode_content=True)
    except urllib3.exceptions.HTTPError as error:
        raise requests.ConnectionError from error


class _ChunkReader(io.RawIOBase):
    """A file object that reads from an iterator of chunks."""

    def __init__(self, chunks: Iterator[bytes]) -> None:
        self.chunks = chunks
        self.rest = memoryview(b"")

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        self.rest = self.rest or memoryview(next(self.chunks, b""))
        count = min(len(buffer), len(self.rest))
        buffer[:count], self.rest = self.rest[:count], self.rest[count:]
        return count
