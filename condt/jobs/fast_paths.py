"""What the self-test allows on a GPU: CUDA graphs, compiled losses and MPS.

The test has a process of its own, because a failure can leave CUDA unusable.
"""

import logging
import os
import socket
import subprocess
import sys
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from tempfile import TemporaryDirectory

from condt.errors import InputError
from condt.files import atomic
from condt.identity import identity
from condt.jobs import mps
from condt.jobs.attempts import job
from condt.jobs.estimate import GPU, seconds
from condt.jobs.hardware import Gpu
from condt.jobs.selftest import COMPILED_ENVS, Passed
from condt.jobs.slots import large_enough
from condt.runs.request import Request
from condt.runs.result import versions
from condt.runs.run import Folders, Run
from condt.version import PACKAGE, code_digest

SELFTEST_BYTES = 7 << 30  # for Breakout's batch in fp32
LONG_WORK_SECONDS = 1800  # less training than this would not repay minutes of testing the compiler
HANG_SECONDS = 600  # then a test of MPS or of the compiler has failed

logger = logging.getLogger(__name__)


def is_tested(gpu: Gpu, folders: Folders) -> bool:
    return _record(gpu, folders, None).exists()


def allows_graphs(gpu: Gpu | None, folders: Folders) -> bool:
    """Raises if the GPU is unusable or wrong. `gpu` is None where nvidia-smi does not list it."""
    return _passed(gpu, folders, None).graphs


def allows_compiling(run: Run, gpu: Gpu | None, folders: Folders) -> bool:
    """Whether compiled losses were right on this GPU, and save this run more than they cost.

    Only a workflow tests the compiler, since one job would not repay that.
    """
    env = _compiled_env(run)
    if not (env and _record(gpu, folders, env).exists()):
        return False
    fewest_steps = _passed(gpu, folders, env).compile_from.get(env)
    return fewest_steps is not None and run.settings.training.steps >= fewest_steps


@contextmanager
def prepared_gpus(gpus: list[Gpu], runs: list[Run], request: Request) -> Iterator[None]:
    """Test each kind of GPU for these runs. Jobs that start meanwhile use MPS, if it works."""
    roomy = large_enough({gpu: gpu.free for gpu in gpus}, lambda gpu: SELFTEST_BYTES)
    emptiest_last = sorted(roomy, key=lambda gpu: gpu.free)
    kinds = list({gpu.name: gpu for gpu in emptiest_last}.values())
    has_daemon = mps.is_running()
    # Someone else's daemon may serve only some of the GPUs, so try each.
    if has_daemon and not all(_works_through_mps(gpu, request) for gpu in roomy):
        _say(f"The running MPS failed its test, so jobs do not use it. See {_mps_log(request)}")
        os.environ[mps.PIPES] = os.devnull
    # Before our daemon starts, which a crash in these tests could spoil.
    for gpu in kinds:
        _test(gpu, runs, request)

    # Before Volta, MPS does not protect jobs from each other. On an exclusive GPU, its server would
    # shut out the user's other programs.
    suitable = all(gpu.shared and gpu.capability >= 7 for gpu in gpus)
    if request.mps and suitable and len(runs) > 1 and not has_daemon:
        with mps.private_daemon([gpu.uuid for gpu in gpus], _mps_log(request).parent):
            if not mps.is_running():
                _say(f"{mps.CONTROL} is missing or did not start, so jobs take turns on a GPU.")
            elif all(_works_through_mps(gpu, request) for gpu in kinds):
                _say("Jobs share a GPU through MPS. To turn it off, add mps=false to --config.")
                yield
                return
            else:
                _say(f"MPS failed its test, so jobs take turns on a GPU. See {_mps_log(request)}")
    yield


def _test(gpu: Gpu, runs: list[Run], folders: Folders) -> None:
    _say(f"Testing {gpu.name}, unless it has passed before. That can take a few minutes.")
    logs = folders.log("*", "selftest")
    if not allows_graphs(gpu, folders):
        _say(f"CUDA graphs failed the test, so training is slower. See {logs}")
        return
    untrained = [run for run in runs if not folders.trained(run).exists()]
    work: dict[str | None, float] = defaultdict(float)
    for run in untrained:
        time = seconds(run, GPU)
        work[_compiled_env(run)] += time.pretrain + time.train
    for env, total in work.items():
        # On a full GPU the compiler's test would fail, and that outcome would be kept.
        if env and total >= LONG_WORK_SECONDS and gpu.free >= SELFTEST_BYTES:
            _passed(gpu, folders, env)
    compiled = sum(allows_compiling(run, gpu, folders) for run in untrained)
    _say(f"CUDA graphs are on, and compiling is on for {compiled} of the runs. See {logs}")


def _compiled_env(run: Run) -> str | None:
    """The self-test's environment that stands for this run. None if it must not be compiled."""
    if run.as_trained.settings.user_parts or os.environ.get("TORCH_COMPILE_DISABLE") == "1":
        return None
    return COMPILED_ENVS["frames" if run.environment.frames else "vectors"]


def _say(line: str) -> None:
    print(line, file=sys.stderr)


def _mps_log(folders: Folders) -> Path:
    """NVIDIA's own logs go beside it. Machines that share the results folder each have theirs."""
    return folders.log(f"mps/{socket.gethostname()}/{os.getpid()}", "selftest")


def _works_through_mps(gpu: Gpu, folders: Folders) -> bool:
    """No outcome is kept, since each daemon may fail in its own way."""
    with suppress(InputError), job(_mps_log(folders)):
        return _selftest(gpu, "--env=hopper", "--no-compiled", timeout=HANG_SECONDS).graphs
    return False


def _record(gpu: Gpu | None, folders: Folders, compiled_env: str | None) -> Path:
    kind = gpu.name if gpu else socket.gethostname()
    key = identity(kind, versions("torch"), code_digest(), compiled_env)
    return folders.cache / "selftests" / key


def _passed(gpu: Gpu | None, folders: Folders, compiled_env: str | None) -> Passed:
    """Runs the short self-test, or the compiler's, once for each kind of GPU, torch and code."""
    path = _record(gpu, folders, compiled_env)
    if not path.exists():
        with job(folders.log(path.name, "selftest")):
            if not path.exists():  # or else another job has just run it
                passed = _first_test(gpu, compiled_env)
                with atomic(path) as draft:
                    draft.write_text(passed.model_dump_json())
    return Passed.model_validate_json(path.read_bytes())


def _first_test(gpu: Gpu | None, compiled_env: str | None) -> Passed:
    if not compiled_env:
        return _selftest(gpu, "--short", "--no-compiled")
    with suppress(InputError):  # the GPU has passed without the compiler
        return _selftest(gpu, f"--env={compiled_env}", timeout=HANG_SECONDS)
    return Passed()


def _selftest(gpu: Gpu | None, *options: str, timeout: float | None = None) -> Passed:
    """What `condt selftest` had found when it ended, crashed or hung. Raises if that is nothing."""
    with TemporaryDirectory() as folder:
        saved = Path(folder, "passed")
        try:
            done = subprocess.run(
                [sys.executable, "-m", "condt", "selftest", *options, f"--save={saved}"],
                cwd=PACKAGE.parent,  # so that it is this copy of condt
                env=os.environ | ({"CUDA_VISIBLE_DEVICES": gpu.uuid} if gpu else {}),
                capture_output=True,
                text=True,
                timeout=timeout,
            )
            logger.info(done.stdout + done.stderr)
            reason = done.stderr.strip().removeprefix("Error: ") or "It crashed."
        except subprocess.TimeoutExpired:
            reason = f"It did not end in {timeout} s."
            logger.info(reason)
        if not saved.exists():
            raise InputError(f"The GPU failed its self-test. {reason}")
        return Passed.model_validate_json(saved.read_bytes())
