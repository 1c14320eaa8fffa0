"""The paper suite against the paper's tables, written out a second time."""

from functools import cache

import pytest

from condt.runs.plan import make_plan
from tests.builders import SIX

GYM = {
    "model": {"layers": 3, "heads": 1, "width": 128, "context": 20, "activation": "relu"}
    | {"dropout": 0.1, "return_scale": 1000, "encoder": "linear", "time_deviation": 1},
    "training": {"steps": 100_000, "batch": 64, "rate": 1e-4, "weight_decay": 1e-4, "clip": 0.25}
    | {"warmup_steps": 10_000, "final_rate_share": 1, "betas": (0.9, 0.999), "decayed": "all"}
    | {"embedding_rate": None, "embedding_rate_factor": 1, "windows": "step"},
    "contrast": {"schedule": "pretrain", "pretrain_steps": 100_000, "pretrain_rate": 6e-3}
    | {"keep_loss": False, "latent": 128, "batch": 64, "temperature": 0.1, "buckets": 128}
    | {"positives": "bucket"},
    "rotation": {"buckets": 128, "draw": "centred", "deviation": 1},
    "evaluation": {"episodes": 100, "step_limit": None},
}
JOINT = {"contrast": {"schedule": "joint", "beta": 0.1}}
MEDIUM = {"contrast": {"latent": 50}}
ADROIT = JOINT | {"model": {"context": 5}, "training": {"steps": 50_000}}
ATARI = {
    "model": {"layers": 6, "heads": 8, "context": 30, "activation": "gelu", "return_scale": 1}
    | {"convolutions": ((32, 8, 4), (64, 4, 2), (64, 3, 1)), "pixels": "unit"},
    "training": {"steps": -(-10 * 500_000 // 128), "batch": 128, "rate": 6e-4, "clip": 1}
    | {"betas": (0.9, 0.95), "weight_decay": 0.1, "decayed": "matrices", "final_rate_share": 0.1}
    | {"warmup_steps": 3},
    "contrast": {"pretrain_steps": 2000, "pretrain_rate": 6e-4, "latent": 64, "batch": 32},
    "rotation": {"deviation": 10},
    "evaluation": {"episodes": 30, "max_noops": 29, "sticky_actions": 0, "subtract": "raw"},
}
PONG = {
    "training": {"steps": -(-10 * 500_000 // 512), "batch": 512, "warmup_steps": 1},
    "contrast": {"latent": 256, "batch": 64},
}
# Each task's target, and how it differs from Gym.
TASKS = {
    "hopper-medium": (3600, MEDIUM),
    "hopper-medium-replay": (3600,),
    "hopper-medium-expert": (3600,),
    "halfcheetah-medium": (12000, MEDIUM, JOINT, {"contrast": {"beta": 0.01}}),
    "halfcheetah-medium-replay": (12000,),
    "halfcheetah-medium-expert": (12000,),
    "walker2d-medium": (5000, MEDIUM),
    "walker2d-medium-replay": (5000,),
    "walker2d-medium-expert": (5000,),
    "pen-mixture": (10000, ADROIT),
    "hammer-mixture": (17000, ADROIT),
    "relocate-mixture": (6000, ADROIT),
    "breakout-dqn": (90, ATARI),
    "qbert-dqn": (14000, ATARI, JOINT),
    "pong-dqn": (20, ATARI, PONG),
    "seaquest-dqn": (1150, ATARI, JOINT),
}
PRODUCT_SCALES = {"qbert-dqn": 15000, "seaquest-dqn": 1500}
PARTS = [
    ("token", None),
    ("rotation", None),
    ("product", None),
    ("token", "simrcrl"),
    ("product", "rcrl"),
    ("product", "simrcrl"),
]


@cache
def runs(suite):
    return {(run.task, run.method, run.seed): run for run in make_plan({"suite": suite}).runs}


def test_the_grid_is_16_tasks_by_6_methods_by_5_seeds():
    assert set(runs("paper")) == {(t, m, s) for t in TASKS for m in SIX for s in range(5)}
    assert len(runs("paper")) == 480


@pytest.mark.parametrize("task", TASKS)
def test_every_method_has_the_papers_settings(task):
    target, *changes = TASKS[task]
    changes.append({"evaluation": {"target": target}, "rotation": {"top": target + 1}})
    for method, (conditioning, loss) in zip(SIX, PARTS, strict=True):
        expected = {
            (group, key): value
            for layer in [GYM, *changes]
            for group, values in layer.items()
            for key, value in values.items()
            if {"contrast": loss, "rotation": conditioning == "rotation"}.get(group, True)
        }
        if conditioning == "product" and task in PRODUCT_SCALES:
            expected["model", "return_scale"] = PRODUCT_SCALES[task]
        if expected.get(("contrast", "schedule")) == "joint":
            del expected["contrast", "pretrain_steps"], expected["contrast", "pretrain_rate"]
        settings = runs("paper")[task, method, 0].settings.model_dump()
        assert (settings["conditioning"], settings["loss"]) == (conditioning, loss)
        assert {(group, key): settings[group][key] for group, key in expected} == expected


def test_the_audit_shares_the_papers_runs_and_gives_each_control_its_tasks():
    audit = runs("audit")
    shared = audit.keys() & runs("paper").keys()
    assert len(shared) == 160
    assert all(audit[key].result_key == runs("paper")[key].result_key for key in shared)

    def tasks(method):
        return [task for task in TASKS if (task, method, 0) in audit]

    assert tasks("condt-released") == list(TASKS)
    assert tasks("dt-mlp") == list(TASKS)[:12]
    assert tasks("dt-mlp-fast") == list(TASKS)[:9]
    scales = {t: audit[t, "dt-scaled", 0].settings.model.return_scale for t in tasks("dt-scaled")}
    assert scales == PRODUCT_SCALES


@pytest.mark.parametrize(
    ("task", "beta", "embedding_rate", "pretrain_rate", "windows", "scale"),
    [
        ("hopper-medium", 0.1, 6e-3, 6e-7, ("episode", 20, 3), 1000),
        ("halfcheetah-medium", 0.01, None, None, ("episode", 20, 3), 1000),
        ("pen-mixture", 0.1, None, None, ("episode", 5, 3), 1000),
        ("breakout-dqn", 0, None, 6e-4, ("fitted", 15, 2), 100),
        ("pong-dqn", 0, None, 6e-4, ("fitted", 15, 3), 50),
        ("qbert-dqn", 0.1, None, None, ("fitted", 15, 2), 15000),
    ],
)
def test_the_released_variant_follows_the_authors_code(
    task, beta, embedding_rate, pretrain_rate, windows, scale
):
    settings = runs("audit")[task, "condt-released", 0].settings
    contrast, atari = settings.contrast, task.endswith("-dqn")
    assert (settings.beta, settings.training.embedding_rate) == (beta, embedding_rate)
    assert (contrast.pretrain_rate if settings.pretrains else None) == pretrain_rate
    assert contrast.keep_optimiser == settings.pretrains
    assert (contrast.positives, contrast.windows, contrast.window, contrast.views) == (
        "window",
        *windows,
    )
    assert settings.model.return_scale == scale
    assert (
        (settings.training.windows == "fitted") == (settings.evaluation.resize == "linear") == atari
    )


@pytest.mark.parametrize("method", ["condt-released", "dt-mlp-fast"])
def test_a_small_suite_leaves_the_authors_rate_and_window_alone(method):
    settings = runs("d4rl-sample")["walker2d-medium-sample", method, 0].settings
    assert settings.training.embedding_rate * settings.training.embedding_rate_factor == 6e-3
    assert settings.loss is None or settings.contrast.window == 20
