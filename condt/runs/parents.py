"""What can be known, without building a model, of whether a run may start from its parent."""

from collections.abc import Iterator

from condt.config.settings import ModelSettings
from condt.config.values import usual_name
from condt.envs.environment import Environment
from condt.runs.run import Run


def spaces_may_match(first: Environment, second: Environment) -> bool:
    """A custom environment's spaces need its simulator, so the method's check compares those."""
    if first.is_custom or second.is_custom:
        return first.frames == second.frames
    return first.spaces == second.spaces


def conflicts(run: Run, parent: Run) -> Iterator[str]:
    """Each reason, with its fix."""
    ours, theirs = run.settings, parent.settings
    if not spaces_may_match(run.environment, parent.environment):
        scope = parent.task if parent.environment.is_custom else parent.env
        yield (
            f"{run.env} and {parent.env} have different observations or actions. Add "
            f"'only: [{scope}]' to the method, or name another task."
        )
    # These change no weight's shape or meaning. With frames, each place in the context has a row.
    free = {"dropout", "time_deviation", *(() if run.environment.frames else ["context"])}
    fixed = [f"model.{key}" for key in ModelSettings.model_fields if key not in free]
    if ours.conditioning == theirs.conditioning == "rotation":
        fixed += [f"rotation.{key}" for key, _ in ours.rotation]
        if not ours.rotation.top and run.dataset.id != parent.dataset.id:
            yield (
                "the rotations' buckets span each dataset's own returns, so a return would get "
                "another matrix. Set one rotation.top for both."
            )
    unused = ours.unused(run.environment.family)
    for key in fixed:
        if key not in unused and ours.value(key) != theirs.value(key):
            yield (
                f"{usual_name(key)} is {ours.value(key)}, but {theirs.value(key)} in the parent. "
                "Give both the same value. A sweep or a tuning never changes the parent's."
            )
    if ours.pretrains:
        yield (
            "pre-training would overwrite the embeddings that the parent's backbone reads. Add "
            "'loss: none', or 'settings: {contrast: {schedule: joint}}'."
        )
    # For one dataset and seed, a larger fraction holds out the same episodes and more.
    for earlier in (parent, *parent.parents):
        fraction = ours.training.held_out
        if earlier.dataset.id == run.dataset.id and earlier.settings.training.held_out < fraction:
            yield (
                f"{earlier.method} trains on episodes that training.held_out holds out here. "
                f"Hold out at least {fraction:g} for {earlier.method} too."
            )
