"""Tests against the real d3rlpy, d4rl, Dopamine, Minari and TensorFlow Datasets."""

import sys
from types import SimpleNamespace

# Dopamine imports, but does not declare, the baselines package. Only its PPO agent uses it.
sys.modules["baselines.common"] = SimpleNamespace(atari_wrappers=None)
