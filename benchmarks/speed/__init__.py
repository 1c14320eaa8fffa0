"""Our trainer and evaluator against their peers. docs/performance.md has the figures.

- All use one torch. transformers takes no pixels, so Atari has d3rlpy alone. Neither has ConDT.
- Model and batch are the `paper` suite's for walker2d-medium and breakout-dqn, on random data.
- Ours is the real trainer, with sampling and the optimiser. The ConDT step computes both losses.
- Evaluation uses an environment that costs nothing, since a real one adds the same to both sides.
  We play 20 episodes at once, or 8 in Atari, and the peers play one at a time.
- The contestants take turns. A figure is the median of the ratios in 7 rounds, after a warm-up.
"""
