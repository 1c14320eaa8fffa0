"""The bundled behaviour: PPO snapshots and SAC recordings of robots, and scripts for games."""

from pathlib import Path

from condt.behaviour.scripts import SCRIPTS

__all__ = ["BEHAVIOUR_DIR", "SCRIPTS"]

BEHAVIOUR_DIR = Path(__file__).parent
