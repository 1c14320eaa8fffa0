"""The GPU benchmark: `python -m benchmarks.speed.gpu`, on the first visible GPU.

It prints the dearest kernels, then the speed of runs alone and of runs that share the GPU through
MPS. With `--rehearse` it takes every path on the CPU, at a size whose figures mean nothing.
"""

import json
import os
import sys
import time
from dataclasses import replace
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory
from typing import Any, NamedTuple

import torch
from torch.autograd import DeviceType
from torch.profiler import profile

from benchmarks.speed.candidates import CANDIDATES
from benchmarks.speed.contestant import Contestant
from benchmarks.speed.ours import prepare, steps_of
from benchmarks.speed.workload import WORKLOADS
from condt.jobs import mps
from condt.jobs.hardware import usable_cpus, visible_gpus
from condt.training.devices import describe
from condt.training.trainer import Trainer

ROUNDS = 5
KERNELS = 10
UPDATES = {"gym": 300, "atari": 30}  # in a round
RECORDS = {"cuda": "benchmarks/latest-gpu.json", "cpu": "benchmarks/latest-rehearsal.json"}
# A CPU's dropout cannot be compiled.
TINY = {"model": {"layers": 1, "width": 16, "dropout": 0}, "training": {"batch": 2}}


class Entry(NamedTuple):
    module: str
    work: str
    workload: str
    processes: int = 1
    precision: str = "auto"


PEER = "Gym, transformers"
CORES = usable_cpus()
ALONE = {
    PEER: Entry("peer_transformers", "dt", "gym", precision="fp32"),
    "Gym, fp32": Entry("ours", "dt", "gym", precision="fp32"),
    "Gym": Entry("ours", "dt", "gym"),
    "Gym, compiled": Entry("candidates", "compiled", "gym"),
    "Gym, ConDT": Entry("ours", "condt", "gym"),
    "Gym, without MPS": Entry("ours", "dt", "gym", min(CORES, 8)),
    "Breakout": Entry("ours", "dt", "atari"),
    **{f"Breakout, {name}": Entry("candidates", name, "atari") for name in CANDIDATES},
}
# One after the other, to fit in memory. They load what was compiled above from torch's cache.
THROUGH_MPS = [
    {
        "Gym, MPS": Entry("ours", "dt", "gym", min(CORES, 14)),
        "Gym, MPS, compiled": Entry("candidates", "compiled", "gym", min(CORES, 14)),
    },
    {
        "Breakout, MPS": Entry("ours", "dt", "atari", min(CORES, 4)),
        "Breakout, MPS, compiled": Entry("candidates", "compiled", "atari", min(CORES, 4)),
        "Breakout, MPS, all": Entry("candidates", "all", "atari", min(CORES, 4)),
    },
]


class Benchmark:
    def __init__(self, device: torch.device) -> None:
        self.device = device
        self.record = Path(RECORDS[device.type])
        self.rows: dict[str, dict[str, float]] = {}
        self.kernels: dict[str, list[tuple[str, float]]] = {}

    def changes(self, workload: str, module: str = "ours") -> dict[str, Any]:
        """To the workload."""
        if self.device.type == "cpu":
            return {"updates": 1, "rows": 1000, "settings": TINY}
        return {"updates": 50 if module == "peer_transformers" else UPDATES[workload]}

    def launch(self, entries: dict[str, Entry]) -> dict[str, list[Contestant]]:
        groups = {}
        for name, (module, work, workload, processes, precision) in entries.items():
            options = {"device": self.device.type, "precision": precision}
            options |= self.changes(workload, module)
            groups[name] = [Contestant(module, work, workload, **options) for _ in range(processes)]
        return groups

    def show_kernels(self, name: str) -> None:
        """Of DT's plain steps. A graph replays the same kernels."""
        workload = replace(WORKLOADS[name], **self.changes(name))
        trainer = Trainer(*prepare(workload, "dt", "auto"), self.device, graphs=False)
        one_round = steps_of(trainer.main_phase(), min(workload.updates, 10))
        one_round()
        with profile() as profiler:
            steps = one_round()
            getattr(torch, self.device.type).synchronize()
        events = profiler.key_averages()
        if self.device.type == "cuda":
            kernels = (event for event in events if event.device_type == DeviceType.CUDA)
            times = {event.key: event.self_device_time_total / steps for event in kernels}
        else:
            times = {event.key: event.self_cpu_time_total / steps for event in events}
        self.kernels[name] = sorted(times.items(), key=lambda item: -item[1])
        print(f"\n{name}: {sum(times.values()):,.0f} µs a step in kernels, of which")
        for kernel, microseconds in self.kernels[name][:KERNELS]:
            print(f"{microseconds:9,.0f}  {kernel[:150]}")

    def measure(self, groups: dict[str, list[Contestant]]) -> None:
        """The groups take turns, once all have started. One that fails costs only its own row."""
        rates: dict[str, list[float]] = {name: [] for name in groups}
        for question in ("start_seconds", "seconds", *["seconds"] * ROUNDS):
            for name in list(rates):
                try:
                    rates[name].append(_ask_all(groups[name], question))
                except SystemExit as failure:
                    print(f"\n{name} failed:\n{str(failure)[-2000:]}")
                    del rates[name]
        print(f"\n{'':30}{'runs':>5}{'steps/s':>9}{'ratio':>7}{'start, s':>10}{'memory, GB':>12}")
        for name, group in groups.items():
            if name in rates:
                self.add_row(name, group, median(rates[name][-ROUNDS:]))
            for run in group:
                run.close()
        machine = describe(self.device, "transformers", precision="auto")
        record = {"machine": machine.model_dump(), "rows": self.rows, "kernels": self.kernels}
        self.record.write_text(json.dumps(record, indent=2) + "\n")

    def add_row(self, name: str, group: list[Contestant], rounds_a_second: float) -> None:
        """Gym's ratio is to transformers. That takes no pixels, so Breakout's is to our step."""
        rate = rounds_a_second * group[0].ask("steps")
        start = group[0].ask("start_seconds")
        memory = group[0].ask("gpu_bytes") / 1e9
        self.rows[name] = {"runs": len(group), "rate": rate, "start": start, "memory": memory}
        base = self.rows.get(PEER if name.startswith("Gym") else "Breakout")
        ratio = f"{rate / base['rate']:.2f}" if base else ""
        print(f"{name:30}{len(group):5}{rate:9.1f}{ratio:>7}{start:10.0f}{memory:12.2f}")


def _ask_all(group: list[Contestant], question: str) -> float:
    """Answers a second, when all work at once."""
    started = time.perf_counter()
    for run in group:
        run.start(question)
    for run in group:
        run.answer()
    return len(group) / (time.perf_counter() - started)


def main() -> None:
    sys.stdout.reconfigure(line_buffering=True)  # so that a run which is cut short shows its rows
    rehearse = sys.argv[1:] == ["--rehearse"]
    uuids = [] if rehearse else [gpu.uuid for gpu in visible_gpus()[:1]]
    os.environ["CUDA_VISIBLE_DEVICES"] = ",".join(uuids)
    os.environ[mps.PIPES] = os.devnull  # not a daemon that runs already
    if not (rehearse or torch.cuda.is_available()):
        sys.exit("Torch finds no GPU. `make bench` is the benchmark for a CPU.")
    benchmark = Benchmark(torch.device("cpu" if rehearse else "cuda"))
    machine = describe(benchmark.device, precision="auto")
    print(f"{machine.device}, {machine.precision}, torch {torch.__version__}")
    started = time.perf_counter()
    with TemporaryDirectory() as folder:
        os.environ["TORCHINDUCTOR_CACHE_DIR"] = folder  # so that the first compiling is timed
        for workload in UPDATES:  # first, since other processes would lengthen the kernels
            benchmark.show_kernels(workload)
        torch.cuda.empty_cache()
        benchmark.measure(benchmark.launch(ALONE))
        with mps.private_daemon(uuids, Path(folder)):
            if mps.is_running():
                for entries in THROUGH_MPS:
                    benchmark.measure(benchmark.launch(entries))
            else:
                print(f"\n{mps.CONTROL} is missing or did not start.")
    print(f"\nThis took {time.perf_counter() - started:.0f} s. See {benchmark.record}")


if __name__ == "__main__":
    main()
