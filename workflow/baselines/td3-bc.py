"""TD3+BC (Fujimoto and Gu 2021), with the settings of d3rlpy's reproduction."""

from d3rlpy.algos import TD3PlusBCConfig
from d3rlpy.preprocessing import StandardObservationScaler
from shared.job import Data, Job, run
from shared.q_learning import Greedy, fit


def train(data: Data, job: Job) -> Greedy:
    config = TD3PlusBCConfig(
        alpha=job["options"]["alpha"],
        observation_scaler=StandardObservationScaler(),
    )
    return fit(config, data, job)


if __name__ == "__main__":
    run(train)
