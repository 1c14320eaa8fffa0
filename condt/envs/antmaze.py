"""D4RL's AntMaze v2: Gymnasium's ant, with other physics, walls, and a goal that it cannot see."""

from typing import Any, ClassVar

import mujoco
import numpy as np
from gymnasium.utils import EzPickle

from condt.envs.locomotion import Ant

# Rows run along y, and columns along x. The ant starts at S, which is the origin.
MAZES = {
    "antmaze-umaze": """
        #####
        #S..#
        ###.#
        #G..#
        #####
    """,
    "antmaze-medium": """
        ########
        #S.##..#
        #..#...#
        ##...###
        #..#...#
        #.#..#.#
        #...#.G#
        ########
    """,
    "antmaze-large": """
        ############
        #S...#.....#
        #.##.#.#.#.#
        #......#...#
        #.####.###.#
        #..#.#.....#
        ##.#.#.#.###
        #..#...#.G.#
        ############
    """,
}
CELL, WALL_HEIGHT = 4.0, 2.0
GOAL_RADIUS = 0.5


class AntMaze(Ant):
    """Pays 1 and ends at the goal, which each reset draws. A fall does not end an episode."""

    metadata: ClassVar[dict[str, Any]] = Ant.metadata | {"render_fps": 10}  # type: ignore[misc]

    def __init__(self, name: str, **kwargs: Any) -> None:
        cells = np.array([list(row) for row in MAZES[name].split()]).T
        start = np.argwhere(cells == "S")
        self.walls = CELL * (np.argwhere(cells == "#") - start)
        [self.goal_cell] = CELL * (np.argwhere(cells == "G") - start)
        self.goal = self.goal_cell
        super().__init__(**kwargs)
        EzPickle.__init__(self, name, **kwargs)
        # From above, because walls hide the ant from the side.
        middle = self.walls.mean(axis=0)
        extent = np.ptp(self.walls, axis=0).max() + CELL
        view = {"lookat": np.append(middle, 0), "distance": 1.3 * extent, "elevation": -90}
        self.mujoco_renderer.default_cam_config = view | {"azimuth": 90}

    def _initialize_simulation(self) -> tuple[mujoco.MjModel, mujoco.MjData]:
        spec = mujoco.MjSpec.from_file(self.fullpath)
        for x, y in self.walls:
            wall = spec.worldbody.add_geom(type=mujoco.mjtGeom.mjGEOM_BOX, conaffinity=1)
            wall.pos, wall.size = (x, y, WALL_HEIGHT / 2), (CELL / 2, CELL / 2, WALL_HEIGHT / 2)
            wall.rgba = 0.5, 0.5, 0.55, 1
        spec.delete(spec.camera("track"))  # a video would use it in place of the view from above
        floor = spec.geom("floor")  # plain, so that the small ant shows in a video
        floor.material, floor.rgba = "", (0.1, 0.15, 0.25, 1)
        spec.visual.global_.offwidth, spec.visual.global_.offheight = self.width, self.height
        model = spec.compile()
        model.opt.timestep = 0.02
        model.geom_solimp[:, :3] = 0.8, 0.8, 0.01
        model.actuator_gear[:, 0] = 30  # D4RL scales each action to a control range of ±30
        return model, mujoco.MjData(model)

    def reset_model(self) -> np.ndarray:
        noise = self.np_random.uniform  # D4RL adds two draws, so the goal is off its cell's centre
        self.goal = self.goal_cell + noise(0, CELL / 4, 2) + noise(0, CELL / 8, 2)
        return super().reset_model()

    def step(self, action: np.ndarray) -> tuple[np.ndarray, Any, bool, bool, dict[str, Any]]:
        observation, *_ = super().step(action)
        arrived = bool(np.linalg.norm(observation[:2] - self.goal) <= GOAL_RADIUS)
        return observation, float(arrived), arrived, False, {}

    def _get_obs(self) -> np.ndarray:
        return self.state_vector()
