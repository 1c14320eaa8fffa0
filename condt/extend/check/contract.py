"""What every method must do for its scores to mean anything. `condt check` runs this."""

import traceback
from collections.abc import Callable, Iterator
from pathlib import Path
from tempfile import TemporaryDirectory

import torch

from condt.config.roles import ROLES
from condt.errors import InputError
from condt.extend.check import roles, whole
from condt.extend.check.assertions import Broken
from condt.extend.check.subject import Subject, runs_to_check
from condt.runs.run import Run

LIBRARIES = (Path(__file__).parents[2], Path(torch.__file__).parents[1])


Check = Callable[[Subject], None]
OF_ROLES: dict[str, tuple[Check, ...]] = {
    "conditioning": (roles.gives_tokens_of_the_right_shape,),
    "loss": (roles.gives_a_loss_that_can_be_learnt,),
    "backbone": (roles.gives_back_the_shape_it_takes,),
    "head": (roles.gives_a_loss_for_each_step, roles.gives_valid_actions),
    "sampler": (roles.draws_rows_of_the_data,),
    "inference": (roles.steers_each_episode_by_its_own_past,),
}
# If one of these fails, the others would all fail for the same reason.
BASICS = (
    *(check for role in ("conditioning", "backbone", "head") for check in OF_ROLES[role]),
    whole.has_finite_gradients,
    whole.repeats_in_evaluation,
)
OTHERS = (
    whole.sees_the_present_state,
    whole.ignores_its_own_action,
    whole.ignores_the_future_and_padding,
    whole.ignores_other_episodes,
    whole.acts_as_it_was_trained,
    whole.trains_alike_from_one_seed,
    whole.is_the_same_once_saved_and_loaded,
    whole.resumes_as_it_was_stopped,
)


def check_method(method: str, suite: str | None = None) -> Iterator[tuple[str, str, str | None]]:
    """The kind of observation, the check, and its fault if it has one."""
    return check_runs(runs_to_check(method.lower(), (suite or "smoke").lower()))


def check_runs(runs: dict[str, Run]) -> Iterator[tuple[str, str, str | None]]:
    for name, run in runs.items():
        with TemporaryDirectory() as folder, torch.random.fork_rng(devices=[]):
            subject = Subject(run, Path(folder))
            for check in _checks(run):
                fault = _fault(check, subject)
                yield name, check.__name__.replace("_", " "), fault
                if fault and check in BASICS:
                    break


def _checks(run: Run) -> Iterator[Check]:
    own = (
        check for role in ROLES if getattr(run.settings, role) for check in OF_ROLES.get(role, ())
    )
    yield from dict.fromkeys([*BASICS, *own, *OTHERS])
    if run.settings.user_parts:
        yield whole.is_graph_safe_if_it_says_so


def _fault(check: Check, subject: Subject) -> str | None:
    try:
        check(subject)
    except (Broken, InputError) as error:
        return str(error)
    except Exception as error:  # the user's class may raise anything
        frames = traceback.extract_tb(error.__traceback__)
        own = [f for f in frames if not any(map(Path(f.filename).is_relative_to, LIBRARIES))]
        place = f" ({own[-1].filename}, line {own[-1].lineno})" if own else ""
        return f"{type(error).__name__}: {error}{place}"
    return None
