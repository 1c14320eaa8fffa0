import gymnasium
import numpy as np


class Drift(gymnasium.Env):
    observation_space = gymnasium.spaces.Box(-np.inf, np.inf, (11,))
    action_space = gymnasium.spaces.Box(-1, 1, (3,))

    def reset(self, seed=None, options=None):
        super().reset(seed=seed)
        self.state = self.np_random.random(11, "f4")
        return self.state, {}

    def step(self, action):
        self.state = self.state + np.resize(action, 11) / 10
        return self.state, float(self.state[0]), False, False, {}


gymnasium.register("Drift-v0", Drift)
