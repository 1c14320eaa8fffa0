"""A benchmark that reproduces Contrastive Decision Transformers (CoRL 2022)."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from condt.envs.environment import normalized_score
    from condt.envs.make import make_env
    from condt.evaluation.policy import load_policy
    from condt.models.losses import simrcrl
    from condt.report.topics.frames import load_results

__all__ = ["load_policy", "load_results", "make_env", "normalized_score", "simrcrl"]

# Imported on first use, so that planning loads neither torch nor a simulator.
_HOMES = {
    "load_policy": "condt.evaluation.policy",
    "load_results": "condt.report.topics.frames",
    "make_env": "condt.envs.make",
    "normalized_score": "condt.envs.environment",
    "simrcrl": "condt.models.losses",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'condt' has no attribute '{name}'")
    return getattr(import_module(_HOMES[name]), name)
