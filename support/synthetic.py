"""Made-up results with chosen scores, for testing and timing the report. Nothing is trained."""

import json

import numpy as np

from condt.identity import derive_seed
from condt.runs.plan import make_plan
from condt.runs.result import Result

MACHINE = {
    "device": "Test CPU",
    "precision": "fp32",
    "versions": {"torch": "2.13.0", "mujoco": "4.2.0", "ale-py": "0.12.1"},
}
BINS = 10

# Tests name these, because the replica suite may gain tasks.
GYM_REPLICAS = [f"{robot}-medium-replica" for robot in ("hopper", "halfcheetah", "walker2d")]
ADROIT_REPLICAS = [f"{env}-mixture-replica" for env in ("pen", "hammer", "relocate")]
SIX_REPLICAS = GYM_REPLICAS + ADROIT_REPLICAS


def noisy(**gains):
    """Normalized scores of 50 with deviation 3, plus a gain for the methods named."""

    def score(run):
        noise = np.random.default_rng(derive_seed(str(run))).normal(0, 3)
        return 50 + noise + gains.get(run.method.replace("-", "_"), 0)

    return score


def losses(run, rng):
    """Twenty falling points for each phase, as training records them."""
    settings, speed = run.settings, rng.uniform(0.8, 1.2)
    phases = {"pretrain": settings.contrast.pretrain_steps} if settings.pretrains else {}
    return [
        {
            "phase": phase,
            "step": -(-steps * point // 20),
            "action": 0.3 * speed / point if phase == "train" else None,
            "contrast": 3 * speed / point**0.5 if phase == "pretrain" or settings.beta else None,
        }
        for phase, steps in (phases | {"train": settings.training.steps}).items()
        for point in range(1, 21)
    ]


def result(run, score, points=20, episodes=2):
    """As a dict. The final episodes have exactly this mean score, normalized if it can be."""
    rng = np.random.default_rng(derive_seed("details", str(run)))
    facts, settings = run.environment, run.settings.evaluation
    low, high = (facts.random_return, facts.expert_return) if facts.has_references else (0, 100)
    reach, atari = high - low, facts.domain == "atari"
    mean = low + score / 100 * reach
    unit = 0.04 if atari else 1  # stands for the clipping of rewards
    worst, best = unit * low, unit * high

    def played(target, mean, count=2):
        returns = [mean - reach / 8, mean + reach / 8] * (count // 2)
        clipped = [unit * value for value in returns] if atari else None
        rest = {"lengths": [9] * count, "clipped_returns": clipped}
        return {"target": target, "returns": returns, **rest}

    def embedding(apart):
        distance = np.abs(np.subtract.outer(range(BINS), range(BINS)))
        similarity = 0.5 + 0.4 * apart - 0.12 * apart * distance + rng.normal(0, 0.01)
        rows = [[*row[:-1], None] for row in similarity.round(4).tolist()[:-1]] + [[None] * BINS]
        centres = apart * np.c_[np.cos(bins / 2), np.sin(bins / 2)]
        return {"similarity": rows, "points": rng.normal(centres, 0.15).round(3).tolist()}

    bins = rng.integers(BINS - 1, size=points)  # the last bin is empty
    steps = np.linspace(0, run.settings.training.steps, run.settings.training.snapshots + 1)[1:]
    made = {
        "revisions": dict(run.revisions),
        "run": run.model_dump(mode="json"),
        "data": {
            **{
                "digest": run.dataset.id.ljust(64, "0"),
                "episodes": 8,
                "steps": 500_000,
                "longest": 30,
            },
            **{"return_min": worst, "return_mean": 0.6 * worst + 0.4 * best},
            **{"return_p90": 0.1 * worst + 0.9 * best, "return_max": best},
        },
        "training": {
            **{
                "parameters": 1000,
                "losses": losses(run, rng),
                "ranks": {"initial": 9.0, "final": 7.0},
            },
            **{"diverged": False, "seconds": 60.0, "pretrain_seconds": 20 * run.settings.pretrains},
            "machine": MACHINE,
        },
        "evaluation": {
            "final": played(settings.target or best, mean, episodes),
            "consistent": played(best, mean - reach / 10) if atari else None,
            "curve": [
                {"step": int(step), "episodes": played(best, mean - reach / 3 * left**2)}
                for step, left in zip(steps, 1 - steps / steps[-1], strict=True)
            ],
            "sweep": [
                played(worst + place * (best - worst), mean + reach / 3 * (min(place, 1) - 1))
                for place in settings.sweep
            ],
            "probe": {
                "edges": np.linspace(worst, best, BINS + 1).tolist(),
                "point_bins": bins.tolist(),
                "trained": embedding(0.1 + 0.9 * (run.settings.loss is not None)),
                "untrained": embedding(0.05),
            },
            "seconds": 6.0,
            "machine": MACHINE,
        },
    }
    if run.is_external:
        made["training"] = None
        made["evaluation"] |= {"consistent": None, "curve": [], "sweep": [], "probe": None}
    if run.self_reported:
        unknown = {"device": "not recorded", "precision": "not recorded", "versions": {}}
        made["evaluation"] |= {"seconds": None, "machine": unknown}
        made["evaluation"]["final"]["clipped_returns"] = None
    return made


def write(folder, score=None, points=20, episodes=2, **config):
    """Plan a suite in `folder` and write its results. A score of None leaves a run missing."""
    folders = {"results_dir": folder / "results", "reports_dir": folder / "reports"}
    config = {"suite": "paper", **folders, **config}

    def save(runs):
        for run in runs:
            if not run.provisional and (value := (score or noisy())(run)) is not None:
                made = Result.model_validate(result(run, value, points, episodes))
                made.save(plan.request.result(run.result_key))

    if (plan := make_plan(config)).tuning:  # whose results decide the other runs
        save(plan.tuning.runs)
        plan = make_plan(config)
    save(plan.runs)
    return plan


def edit(plan, task, method, seed, change):
    """Apply `change` to the dict in one run's file."""
    [run] = (r for r in plan.all_runs if (r.task, r.method, r.seed) == (task, method, seed))
    path = plan.request.result(run.result_key)
    data = json.loads(path.read_text())
    change(data)
    path.write_text(json.dumps(data))
    return path


def diverge(data):
    data["training"]["diverged"], data["evaluation"] = True, None


def configure(folder, path, text):
    """Add a user's file to ./config."""
    file = folder / "config" / path
    file.parent.mkdir(parents=True, exist_ok=True)
    file.write_text(text, encoding="utf-8")
