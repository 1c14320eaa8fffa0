"""Scripts that play Atari games by reading the console's RAM.

The addresses are those of Anand et al. (2019). These were found by watching the RAM: the Pong
ball's speed, the height at which its paddle is drawn, Qbert's round, and Seaquest's formations.
"""

import numpy as np

NOOP, FIRE, RIGHT, LEFT = range(4)  # in Pong, RIGHT is up and LEFT is down
FRAMES_PER_STEP = 4

Cube = tuple[int, int]  # its row from the top, and its place in the row
COLOUR_ADDRESSES = {
    (row, place): first + 2 * place
    for row, first in enumerate((21, 52, 83, 98, 1, 32))
    for place in range(row + 1)
}
TARGET_COLOURS = (26, 148, 4, 26, 214, 26)  # of the rounds that 1,500 steps can reach
HOPS = {3: (1, 1), 5: (1, 0), 2: (-1, 0), 4: (-1, -1)}  # each action's change of cube

LANE_DEPTHS = (104, 80, 56, 32)  # from which the submarine's torpedo hits
UP_FIRE, RIGHT_FIRE, LEFT_FIRE, DOWN_FIRE = range(10, 14)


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


def qbert(ram: np.ndarray) -> int:
    """Hop towards the nearest cube that lacks the round's colour, ignoring enemies."""
    x, y, colour = int(ram[43]), int(ram[67]), TARGET_COLOURS[min(ram[99], len(TARGET_COLOURS) - 1)]
    here = min(
        COLOUR_ADDRESSES,
        key=lambda cube: (79 + 26 * cube[1] - 13 * cube[0] - x) ** 2 + (25 + 28 * cube[0] - y) ** 2,
    )
    left = [cube for cube, at in COLOUR_ADDRESSES.items() if ram[at] != colour and cube != here]
    landings = {action: (here[0] + row, here[1] + place) for action, (row, place) in HOPS.items()}
    distances = {
        action: min((_hops(landing, cube) for cube in left), default=0)
        for action, landing in landings.items()
        if landing in COLOUR_ADDRESSES
    }
    return min(distances, key=distances.__getitem__)


def _hops(start: Cube, end: Cube) -> int:
    rows, places = end[0] - start[0], end[1] - start[1]
    return abs(places) + abs(rows - places)


def seaquest(ram: np.ndarray) -> int:
    """Go to the nearest lane that has an enemy, face it and fire. It never comes up for air."""
    x, depth, faces_left = int(ram[70]), int(ram[97]), bool(ram[86])
    enemies = [
        (lane_depth - depth, place - x)
        for lane, lane_depth in enumerate(LANE_DEPTHS)
        for rank in range(3)  # a lane holds up to three, 16 pixels apart
        if ram[36 + lane] & (4 >> rank) and (place := (int(ram[30 + lane]) + 16 * rank) % 256) < 160
    ]
    # With none in sight, it waits between the middle lanes.
    below, ahead = min(enemies, key=lambda e: (abs(e[0]), abs(e[1])), default=(68 - depth, 0))
    if abs(below) > 3 and abs(ahead) < 20 and enemies:  # it would ram this one: back away first
        return RIGHT_FIRE if ahead < 0 else LEFT_FIRE
    if abs(below) > 3:
        return DOWN_FIRE if below > 0 else UP_FIRE
    if ahead and (ahead < 0) != faces_left:
        return LEFT_FIRE if ahead < 0 else RIGHT_FIRE
    return FIRE


SCRIPTS = {"pong": pong, "breakout": breakout, "qbert": qbert, "seaquest": seaquest}
