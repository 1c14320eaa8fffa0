"""Scripts that play Atari games by reading the console's RAM.

The addresses are those of Anand et al. (2019), except for the Pong ball's speed and the height
at which its paddle is drawn, which were found by watching the RAM.
"""

import numpy as np

NOOP, FIRE, RIGHT, LEFT = range(4)  # in Pong, RIGHT is up and LEFT is down
FRAMES_PER_STEP = 4


def pong(ram: np.ndarray) -> int:
    """Keep the paddle where the ball will be after one step, or in the middle between points."""
    ball, speed, paddle = int(ram[54]), int(ram.view(np.int8)[56]), int(ram[60]) + 6
    goal = ball + FRAMES_PER_STEP * speed if ball else 115
    return _steer(paddle - goal, slack=8)


def breakout(ram: np.ndarray) -> int:
    """Serve, then keep the paddle under the ball."""
    ball, ball_height, paddle = int(ram[99]), ram[101], int(ram[72]) + 8
    return _steer(ball - paddle, slack=6) if ball_height else FIRE


def _steer(rightwards: int, slack: int) -> int:
    if abs(rightwards) <= slack:
        return NOOP
    return RIGHT if rightwards > 0 else LEFT


SCRIPTS = {"pong": pong, "breakout": breakout}
