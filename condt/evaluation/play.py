"""`condt play`: replay an evaluation episode, as a video. Slow imports are inside the call."""

from contextlib import ExitStack, closing
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

import condt
from condt.errors import InputError
from condt.runs.result import Result

if TYPE_CHECKING:
    from gymnasium import Env


def play(
    result: Annotated[Path, typer.Argument(help="A run's result: results/TASK/METHOD/*.json.")],
    video: Annotated[Path | None, typer.Option(help="An .mp4 file to write.")] = None,
    episode: Annotated[int, typer.Option(min=0, help="Which of the evaluation's starts.")] = 0,
    target: Annotated[float | None, typer.Option(help="Default: the evaluation's.")] = None,
    steps: Annotated[int | None, typer.Option(min=1, help="Stop after this many steps.")] = None,
) -> None:
    """Play one episode of a trained policy, and record a video. Needs no display."""
    import numpy as np
    import torch

    from condt.evaluation.rollout import seed_globals
    from condt.evaluation.video import Video, rendering_env

    if result.suffix != ".json":
        raise InputError(
            f"{result} is not a result. Name a file such as results/TASK/METHOD/*.json."
        )
    if video and (video.suffix.lower() != ".mp4" or video.is_dir()):
        raise InputError(f"--video takes the name of a file that ends in .mp4, not {video}.")
    torch.set_num_threads(1)  # more threads only slow down a batch of one
    policy, record = condt.load_policy(result), Result.load(result.expanduser())
    run = record.run
    if not record.evaluation:
        raise InputError(f"{run} diverged, so it has no policy. Try a lower lr.")
    final, seed = record.evaluation.final, run.seed_for("start", episode)
    as_evaluated = target is None and steps is None and episode < len(final.returns)
    target = final.target if target is None else target
    policy.reset(target=target, seed=seed)
    aim = "" if run.is_external else f"   target {target:.6g}"

    def make_env(**kwargs: object) -> "Env":
        seed_globals(0)  # as the evaluator does, here and before the reset
        return policy.make_env(**kwargs)

    with ExitStack() as stack:
        env = rendering_env(run, make_env) if video else make_env()
        stack.enter_context(closing(env))
        writer = stack.enter_context(Video.open(video.expanduser(), env)) if video else None
        seed_globals(seed)
        observation, _ = env.reset(seed=seed)
        step, reward, total, done = 0, None, 0.0, False
        while True:
            if writer:
                writer.add(step, f"step {step}   return {total:.1f}{aim}", last=done)
            if done:
                break
            observation, earned, terminated, truncated, _ = env.step(
                policy.act(observation, reward)
            )
            step, reward = step + 1, float(np.asarray(earned).item())
            total += reward
            done = terminated or truncated or step in (steps, run.step_limit)

    typer.echo(f"{run}, episode {episode}: return {total:.6g} in {step} steps")
    if as_evaluated:
        typer.echo(f"Its evaluation had {final.returns[episode]:.6g} in {final.lengths[episode]}.")
    if video:
        typer.echo(f"{video} is ready")
