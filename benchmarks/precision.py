"""Whether bf16 changes scores: `python -m benchmarks.precision SAMPLES_FOLDER WORK_FOLDER`.

It trains dt and condt in both precisions on two D4RL samples, and runs `condt compare`.
"""

import subprocess
import sys
from pathlib import Path

SUITE = """
extends: d4rl-sample
tasks: [hopper-medium-sample, halfcheetah-medium-sample]
methods: [dt, condt]
settings:
  model: {{context_length: 5}}
  contrast: {{pretrain_steps: 500}}
  training: {{lr: 2.0e-3, precision: {}}}
  evaluation: {{episodes: 10}}
"""
PRECISIONS = ("fp32", "bf16")


def main(samples: Path, work: Path) -> int:
    condt, suites = [sys.executable, "-m", "condt"], work / "config" / "suites"
    suites.mkdir(parents=True, exist_ok=True)
    for precision in PRECISIONS:
        (suites / f"{precision}.yaml").write_text(SUITE.format(precision))
        config = [f"suite={precision}", f"results_dir={precision}", f"data_dir={samples.resolve()}"]
        subprocess.run([*condt, "run", "-c8", "all", "--config", *config], cwd=work, check=True)
    return subprocess.call([*condt, "compare", *PRECISIONS], cwd=work)


if __name__ == "__main__":
    sys.exit(main(*map(Path, sys.argv[1:])))
