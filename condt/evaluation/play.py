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
    file: Annotated[Path, typer.Argument(help="A result (.json) or checkpoint (.safetensors).")],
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

    if file.suffix not in (".json", ".safetensors"):
        raise InputError(f"{file} is not a result (.json) or a checkpoint (.safetensors).")
    if video and (video.suffix.lower() != ".mp4" or video.is_dir()):
        raise InputError(f"--video takes the name of a file that ends in .mp4, not {video}.")
    torch.set_num_threads(1)  # more threads only slow down a batch of one
    policy = condt.load_policy(file)
    run, final = policy.run, None
    if file.suffix == ".json":
        evaluation = Result.load(file.expanduser()).evaluation
        if not evaluation:
            raise InputError(f"{run} diverged, so it has no policy. Try a lower lr.")
        if target is None and steps is None and episode < len(evaluation.final.returns):
            final = evaluation.final
    seed = run.seed_for("start", episode)
    target = policy.headline.target if target is None else target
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
            step += 1
            reward = float(np.asarray(earned).item())
            total += reward
            done = terminated or truncated or step in (steps, run.step_limit)

    typer.echo(f"{run}, episode {episode}: return {total:.6g} in {step} steps")
    if final:
        typer.echo(f"Its evaluation had {final.returns[episode]:.6g} in {final.lengths[episode]}.")
    if video:
        typer.echo(f"{video} is ready")
