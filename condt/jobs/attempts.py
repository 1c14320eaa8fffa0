"""A stage as a job: one process at a time, with a log for people and a state for `condt status`."""

import fcntl
import logging
import re
import traceback
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from datetime import datetime
from pathlib import Path
from typing import Literal, Self

from pydantic import BaseModel, ValidationError

from condt.errors import InputError
from condt.files import FREE_MEMORY, is_out_of_memory

# Torch's allocator, CUDA itself, and cuBLAS or cuDNN each have their own error.
OUT_OF_GPU_MEMORY = re.compile(r"CUDA (error: )?out of memory|STATUS_\w*ALLOC\w*_FAILED")

logger = logging.getLogger("condt")


class Progress(BaseModel):
    phase: Literal["pretrain", "train"]
    step: int
    speed: float  # steps a second


class Attempt(BaseModel):
    """The last attempt at a job that has not yet succeeded. It is stored beside the job's log."""

    lock: Path  # held for as long as the attempt lives
    message: str = ""  # the last that it logged
    progress: Progress | None = None
    waiting: bool = False  # for a GPU, or for another job
    error: str | None = None

    @classmethod
    def load(cls, log: Path) -> Self | None:
        with suppress(FileNotFoundError, ValidationError):  # a power cut may leave it empty
            return cls.model_validate_json(log.with_suffix(".state").read_bytes())
        return None

    def save(self, log: Path) -> None:
        with suppress(OSError):  # a full disk is reported by the write that matters
            log.parent.mkdir(parents=True, exist_ok=True)
            partial = log.with_suffix(".partial")
            partial.write_text(self.model_dump_json(), "utf-8")
            partial.replace(log.with_suffix(".state"))

    @staticmethod
    def clear(log: Path) -> None:
        log.with_suffix(".state").unlink(missing_ok=True)


@contextmanager
def job(log: Path) -> Iterator[None]:
    """Lock the log, and record all that condt logs meanwhile. A killed job loses its lock.

    A log record may set the attempt's `progress` or `waiting`, through `extra`.
    """
    log.parent.mkdir(parents=True, exist_ok=True)
    attempt = Attempt(lock=log.absolute())
    with log.open("ab", buffering=0) as file:

        def write(text: str) -> None:
            with suppress(OSError):
                file.write(f"{text}\n".encode(errors="backslashreplace"))

        class Handler(logging.Handler):
            def emit(self, record: logging.LogRecord) -> None:
                attempt.message = self.format(record)
                attempt.waiting = hasattr(record, "waiting")
                if hasattr(record, "progress"):
                    attempt.progress = Progress(**record.progress)
                write(attempt.message)
                attempt.save(log)

        try:
            fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            logger.warning(f"Waiting for another process that does the same work. Its log: {log}")
            fcntl.flock(file, fcntl.LOCK_EX)
        write(f"\nStarted {datetime.now():%F %T}")
        attempt.save(log)
        handler = Handler()
        logger.addHandler(handler)
        try:
            yield
            write("Done")
            Attempt.clear(log)
        except Exception as error:
            plain = isinstance(error, InputError | OSError)
            reason = str(error) if plain else f"{error!r}\n{traceback.format_exc()}"
            no_memory = is_out_of_memory(error)
            if no_memory:
                reason = f"The job ran out of memory. {FREE_MEMORY}"
            write(f"Error: {reason}")
            attempt.error = reason.partition("\n")[0] + f" (log: {log})"
            attempt.save(log)
            if no_memory:
                raise InputError(reason) from None
            raise
        finally:
            logger.removeHandler(handler)


@contextmanager
def explaining_gpu_memory(setting: str) -> Iterator[None]:
    try:
        yield
    except RuntimeError as error:
        if not OUT_OF_GPU_MEMORY.search(str(error)):
            raise
        raise InputError(
            "The GPU ran out of memory. Set a low jobs_per_gpu, so that fewer runs share a GPU, "
            f"and run again. If this run had the GPU to itself, lower {setting} or context_length "
            f"in the suite, which changes the result.\n{str(error).splitlines()[0]}"
        ) from None
