"""The bundled behaviour policies: PPO snapshots for robots, and scripts for Atari games."""

from pathlib import Path

from condt.behaviour.scripts import SCRIPTS

__all__ = ["BEHAVIOUR_DIR", "SCRIPTS"]

BEHAVIOUR_DIR = Path(__file__).parent
