"""NVIDIA's Multi-Process Service (MPS), with which jobs use a GPU at once and not in turns."""

import subprocess
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from subprocess import DEVNULL, PIPE
from tempfile import mkdtemp

from condt.jobs.variables import exported

CONTROL = "nvidia-cuda-mps-control"
PIPES = "CUDA_MPS_PIPE_DIRECTORY"  # where CUDA looks for a daemon
ANSWER_SECONDS = 20
# Waits until its input closes, which it does even if the workflow is killed. A plain `quit` would
# wait for ever for a client that hangs.
STOPPER = f'cat; echo quit -t 5 | timeout {ANSWER_SECONDS} {CONTROL}; rm -r "${PIPES}"'


def is_running() -> bool:
    """Whether a daemon answers. Its files prove nothing, since a killed one leaves them."""
    question = b"get_default_active_thread_percentage\n"
    try:
        done = subprocess.run(CONTROL, input=question, capture_output=True, timeout=ANSWER_SECONDS)
    except (OSError, subprocess.TimeoutExpired):
        return False
    return done.stdout[:1].isdigit()


@contextmanager
def private_daemon(uuids: list[str], logs: Path) -> Iterator[None]:
    """Processes that start meanwhile use a new daemon for these GPUs, if one can be started."""
    logs.mkdir(parents=True, exist_ok=True)
    variables = {
        PIPES: mkdtemp(prefix="condt-mps-"),
        "CUDA_MPS_LOG_DIRECTORY": str(logs.absolute()),
        "CUDA_VISIBLE_DEVICES": ",".join(uuids),
    }
    with ExitStack() as stack:
        stack.enter_context(exported(variables))
        # In a session of its own, which Ctrl-C does not reach.
        stopper = subprocess.Popen(
            STOPPER, shell=True, stdin=PIPE, stdout=DEVNULL, stderr=DEVNULL, start_new_session=True
        )
        stack.enter_context(stopper)
        with suppress(OSError, subprocess.TimeoutExpired):
            subprocess.run(
                [CONTROL, "-d"],
                stdin=DEVNULL,
                stdout=DEVNULL,
                stderr=DEVNULL,
                start_new_session=True,
                timeout=ANSWER_SECONDS,
            )
        yield
