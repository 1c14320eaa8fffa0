"""`condt selftest`: whether this machine's GPU gives a CPU's numbers, and which fast paths work."""

import os
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from math import ceil
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING, Annotated

import typer
from pydantic import Field

from condt.errors import InputError
from condt.files import atomic
from condt.jobs.attempts import OUT_OF_GPU_MEMORY
from condt.jobs.hardware import ON_THE_CPU, Gpu, slurm_gave_a_gpu, torch_advice, visible_gpus
from condt.schema import Record

if TYPE_CHECKING:
    import torch

    from condt.jobs.selftest_cases import Case

COMPILED_ENVS = {"vectors": "hopper", "frames": "breakout"}  # by the kind of observation
LEAST_SPEEDUP = 1.1  # a smaller one may be noise


class Passed(Record):
    """The fast paths that passed, on a GPU whose plain steps are right."""

    graphs: bool = False
    # By environment, the fewest steps that repay compiling.
    compile_from: dict[str, int] = Field(default_factory=dict)


def selftest(
    compiled: Annotated[bool, typer.Option(help="Try torch.compile, which takes minutes.")] = True,
    short: Annotated[bool, typer.Option(hidden=True)] = False,
    env: Annotated[str | None, typer.Option(hidden=True)] = None,  # ConDT alone, in this one
    save: Annotated[Path | None, typer.Option(hidden=True)] = None,
) -> None:
    """Train every built-in method for a few steps, and check a GPU's numbers against the CPU's."""
    import torch

    from condt.jobs.selftest_cases import Case, Mismatch, cases
    from condt.training.devices import describe

    gpu = max(visible_gpus(), key=lambda gpu: gpu.free, default=None)
    if gpu:
        os.environ["CUDA_VISIBLE_DEVICES"] = gpu.uuid
    device = _usable_device(gpu)
    on_gpu = device.type == "cuda"
    machine = describe(device, precision="auto")
    typer.echo(f"{machine.device}, in {machine.precision}, with torch {torch.__version__}")
    with TemporaryDirectory() as folder:
        names = [("condt", env)] if env else cases(short)
        chosen = [Case(*name, Path(folder), device) for name in names]
        for case in chosen:
            try:
                with explaining_unusable_gpu(gpu) if on_gpu else nullcontext():
                    case.check_plain()
            except Mismatch as error:
                fix = f"{torch_advice(gpu)} {ON_THE_CPU}" if on_gpu else "Install torch again."
                raise InputError(f"{machine.device} fails the self-test: {error}. {fix}") from None
            _show_speed(case, case.plain.speed)
        # Save before each fast path, whose failure may spoil CUDA's context or end the process.
        _save(save, Passed())
        if not on_gpu:
            bf16 = ", and bf16 agrees with fp32" if machine.precision == "bf16" else ""
            typer.echo(
                f"Every number is finite, and dropout's masks vary{bf16}. There is no GPU here, so "
                "no device was compared with the CPU, and no fast path was tried."
            )
            return
        typer.echo("Losses, gradients, updates and actions agree with the CPU's. With CUDA graphs:")
        if not _graphs_work(chosen):
            return
        _save(save, Passed(graphs=True))
        if compiled:
            _save(save, Passed(graphs=True, compile_from=_steps_that_repay_compiling(chosen)))


def _graphs_work(chosen: list["Case"]) -> bool:
    for case in chosen:
        try:
            case.check_graphs()
        except Exception as error:
            typer.echo(f"CUDA graphs fail here, so train without them. {case}: {_summary(error)}")
            return False
        _show_speed(case, case.graphed.speed)
    typer.echo("CUDA graphs agree with plain steps.")
    return True


def _steps_that_repay_compiling(chosen: list["Case"]) -> dict[str, int]:
    """ConDT has both losses. Each training then checks its own compiled losses on a batch."""
    repaid = {}
    for case in chosen:
        if case.method != "condt" or case.env not in COMPILED_ENVS.values():
            continue
        try:
            outcome = case.check_compiled()
        except Exception as error:
            typer.echo(f"Compiling fails here, so train without it. {case}: {_summary(error)}")
            continue
        typer.echo(f"Compiled losses agree, and load in {outcome.compile_seconds:.0f} s:")
        _show_speed(case, outcome.speed)
        if outcome.speed < LEAST_SPEEDUP * case.graphed.speed:
            typer.echo("That gains too little, so train without them.")
            continue
        seconds_saved_a_step = 1 / case.graphed.speed - 1 / outcome.speed
        repaid[case.env] = ceil(outcome.compile_seconds / seconds_saved_a_step)
        typer.echo(f"They save time in a run of {repaid[case.env]:,} steps or more.")
    return repaid


def _show_speed(case: "Case", speed: float) -> None:
    typer.echo(f"  {case!s:26}{speed:8.1f} steps/s at batch {case.batch}")


def _summary(error: Exception) -> str:
    return str(error).partition("\n")[0]


def _usable_device(gpu: Gpu | None) -> "torch.device":
    import torch

    from condt.training.devices import prepare_device

    device = prepare_device(threads=1)
    if gpu or slurm_gave_a_gpu() or device.type == "cuda":
        with explaining_unusable_gpu(gpu):
            # `is_available` gives no reason, and is true of a GPU that has no kernels.
            torch.ones(1, device="cuda").item()
    return device


@contextmanager
def explaining_unusable_gpu(gpu: Gpu | None) -> Iterator[None]:
    """Around the first use of CUDA. A build of torch for the CPU alone fails an assertion."""
    try:
        yield
    except (AssertionError, RuntimeError) as error:
        reason = _summary(error).partition(". ")[0].rstrip(".")
        full = OUT_OF_GPU_MEMORY.search(str(error))
        fix = "Stop the other programs that use it, and run again." if full else torch_advice(gpu)
        raise InputError(
            f"Torch cannot use this job's {gpu.name if gpu else 'GPU'}: {reason}. "
            f"{fix} {ON_THE_CPU}"
        ) from None


def _save(path: Path | None, passed: Passed) -> None:
    if path:
        with atomic(path) as draft:
            draft.write_text(passed.model_dump_json())
