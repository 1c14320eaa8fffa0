"""A stage as a job: one process at a time, with a log that tells how each attempt ended."""

import fcntl
import logging
import re
import traceback
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from datetime import datetime
from pathlib import Path

from condt.running.hardware import ON_THE_CPU, Gpu, torch_advice
from condt.spec.errors import InputError
from condt.spec.files import FREE_MEMORY, is_out_of_memory

STARTED, FAILED, DONE = "Started ", "Error: ", "Done"
# Torch's allocator, CUDA itself, and cuBLAS or cuDNN each have their own error.
OUT_OF_GPU_MEMORY = re.compile(r"CUDA (error: )?out of memory|STATUS_\w*ALLOC\w*_FAILED")

logger = logging.getLogger("condt")


@contextmanager
def job(log: Path) -> Iterator[None]:
    """Lock the log, and add to it all that condt logs meanwhile. Death frees the lock."""
    log.parent.mkdir(parents=True, exist_ok=True)
    with log.open("ab", buffering=0) as file:

        def write(text: str) -> None:
            with suppress(OSError):  # a full disk is reported by the write that matters
                file.write(f"{text}\n".encode(errors="backslashreplace"))

        class Handler(logging.Handler):
            def emit(self, record: logging.LogRecord) -> None:
                write(self.format(record))

        try:
            fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            logger.warning(f"Waiting for another process that does the same work. Its log: {log}")
            fcntl.flock(file, fcntl.LOCK_EX)
        write(f"\n{STARTED}{datetime.now():%F %T}")
        logger.addHandler(handler := Handler())
        try:
            yield
            write(DONE)
        except Exception as error:
            if is_out_of_memory(error):
                write(FAILED + (words := f"The job ran out of memory. {FREE_MEMORY}"))
                raise InputError(words) from None
            plain = isinstance(error, InputError | OSError)
            write(f"{FAILED}{error}" if plain else f"{FAILED}{error!r}\n{traceback.format_exc()}")
            raise
        finally:
            logger.removeHandler(handler)


@contextmanager
def explaining_unusable_gpu(gpu: Gpu | None) -> Iterator[None]:
    """Around the first use of CUDA. A build of torch for the CPU alone fails an assertion."""
    try:
        yield
    except (AssertionError, RuntimeError) as error:
        if OUT_OF_GPU_MEMORY.search(str(error)):
            raise
        reason = str(error).partition("\n")[0].partition(". ")[0].rstrip(".")
        raise InputError(
            f"Torch cannot use this job's {gpu.name if gpu else 'GPU'}: {reason}. "
            f"{torch_advice(gpu)} {ON_THE_CPU}"
        ) from None


@contextmanager
def explaining_gpu_memory(setting: str) -> Iterator[None]:
    try:
        yield
    except RuntimeError as error:
        if not OUT_OF_GPU_MEMORY.search(str(error)):
            raise
        raise InputError(
            "The GPU ran out of memory. Lower --cores, so that fewer runs share a GPU, and run "
            f"again. If this run had the GPU to itself, lower {setting} or model.context in the "
            f"suite, which changes the result.\n{str(error).splitlines()[0]}"
        ) from None
