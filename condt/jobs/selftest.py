"""`condt selftest`: whether this machine's GPU gives a CPU's numbers, and may use CUDA graphs."""

import json
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING, Annotated

import typer

from condt.errors import InputError
from condt.files import atomic
from condt.jobs.attempts import OUT_OF_GPU_MEMORY
from condt.jobs.hardware import ON_THE_CPU, Gpu, slurm_gave_a_gpu, torch_advice, visible_gpus

if TYPE_CHECKING:
    import torch


def selftest(
    short: Annotated[bool, typer.Option(hidden=True)] = False,
    save: Annotated[Path | None, typer.Option(hidden=True)] = None,
) -> None:
    """Train every built-in method for a few steps, and check a GPU's numbers against the CPU's."""
    import torch

    from condt.jobs.selftest_cases import Case, Mismatch, cases
    from condt.training.devices import describe

    gpu = next(iter(visible_gpus()), None)
    device = _usable_device(gpu)
    on_gpu = device.type == "cuda"
    machine = describe(device, precision="auto")
    typer.echo(f"{machine.device}, in {machine.precision}, with torch {torch.__version__}")
    with TemporaryDirectory() as folder:
        chosen = [Case(method, env, Path(folder), device) for method, env in cases(short)]
        for case in chosen:
            try:
                with explaining_unusable_gpu(gpu) if on_gpu else nullcontext():
                    case.check_plain()
            except Mismatch as error:
                fix = f"{torch_advice(gpu)} {ON_THE_CPU}" if on_gpu else "Install torch again."
                raise InputError(f"{machine.device} fails the self-test: {error}. {fix}") from None
            typer.echo(f"  {case!s:26}{case.plain.speed:8.1f} steps/s at batch {case.batch}")
        _save(save, graphs=False)
        if not on_gpu:
            bf16 = ", and bf16 agrees with fp32" if machine.precision == "bf16" else ""
            typer.echo(
                f"Every number is finite, and dropout's masks vary{bf16}. There is no GPU here, so "
                "no device was compared with the CPU, and CUDA graphs were not tried."
            )
            return
        typer.echo("Losses, gradients, updates and actions agree with the CPU's. With CUDA graphs:")
        # Last, because a failed capture may spoil CUDA's context or end the process.
        for case in chosen:
            try:
                speed = case.check_graphs().speed
            except Exception as error:
                reason = str(error).partition("\n")[0]
                typer.echo(f"CUDA graphs fail here, so train without them. {case}: {reason}")
                return
            typer.echo(f"  {case!s:26}{speed:8.1f} steps/s at batch {case.batch}")
    _save(save, graphs=True)
    typer.echo("CUDA graphs agree with plain steps.")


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
        reason = str(error).partition("\n")[0].partition(". ")[0].rstrip(".")
        full = OUT_OF_GPU_MEMORY.search(str(error))
        fix = "Stop the other programs that use it, and run again." if full else torch_advice(gpu)
        raise InputError(
            f"Torch cannot use this job's {gpu.name if gpu else 'GPU'}: {reason}. "
            f"{fix} {ON_THE_CPU}"
        ) from None


def _save(path: Path | None, graphs: bool) -> None:
    if path:
        with atomic(path) as draft:
            draft.write_text(json.dumps({"graphs": graphs}))
