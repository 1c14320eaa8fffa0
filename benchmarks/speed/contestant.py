"""One contestant in a process of its own, which does a timed round whenever it is asked."""

import json
import os
import subprocess
import sys
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from importlib import import_module
from pathlib import Path
from tempfile import TemporaryFile
from typing import Any


class Contestant:
    def __init__(
        self,
        module: str,
        work: str,
        workload: str,
        python: str = "",
        code: Path | None = None,
        **options: Any,
    ):
        """`code` is a checkout to run in, whose condt is then the one imported.

        `options` are `device`, `precision`, and changes to the workload.
        """
        request = json.dumps([module, work, workload, options])
        self.chatter = TemporaryFile("w+")  # noqa: SIM115
        self.process = subprocess.Popen(
            [python or sys.executable, "-m", __name__, request],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=self.chatter,
            text=True,
            cwd=code,
            env=os.environ | {"OMP_NUM_THREADS": "1"},
        )

    def start(self, question: str = "seconds") -> None:
        with suppress(BrokenPipeError):  # `answer` says why the process has ended
            print(question, file=self.process.stdin, flush=True)

    def answer(self) -> float:
        if not (line := self.process.stdout.readline()):
            self.chatter.seek(0)
            sys.exit(f"{self.chatter.read()}This contestant failed: {self.process.args[-1]}")
        return float(line)

    def ask(self, question: str = "seconds") -> float:
        """One of `serve`'s questions. `seconds`, `cpu_seconds` and `flops` are for one step."""
        self.start(question)
        return self.answer()

    def close(self) -> None:
        with suppress(BrokenPipeError):
            self.process.communicate()
        self.chatter.close()


def serve(module: str, work: str, workload: str, options: dict[str, Any]) -> None:
    answers, sys.stdout = sys.stdout, sys.stderr  # peers print

    import resource

    import torch

    from benchmarks.speed.arithmetic import flops_of
    from benchmarks.speed.workload import WORKLOADS

    device, precision = torch.device(options.pop("device", "cpu")), options.pop("precision", "fp32")
    build = import_module(f"benchmarks.speed.{module}").WORK[work]
    changed = replace(WORKLOADS[workload], **options)
    began = time.perf_counter()
    one_round = build(changed, device, precision)
    start_seconds = time.perf_counter() - began

    def seconds(clock: Callable[[], float]) -> float:
        started, steps = clock(), one_round()
        getattr(torch, device.type).synchronize()
        return (clock() - started) / steps

    questions = {
        "seconds": lambda: seconds(time.perf_counter),
        "cpu_seconds": lambda: seconds(time.process_time),
        "flops": lambda: flops_of(one_round),
        "bytes": lambda: 1024 * resource.getrusage(resource.RUSAGE_SELF).ru_maxrss,
        "gpu_bytes": torch.cuda.max_memory_reserved,
        "start_seconds": lambda: start_seconds,
        "steps": lambda: changed.updates,
    }
    for question in sys.stdin:
        print(questions[question.strip()](), file=answers, flush=True)


if __name__ == "__main__":
    serve(*json.loads(sys.argv[1]))
