"""Conservative Q-learning (Kumar et al. 2020), with the settings of d3rlpy's reproduction."""

from d3rlpy.algos import CQLConfig
from d3rlpy.models import VectorEncoderFactory
from shared.job import Data, Job, run
from shared.q_learning import Greedy, fit


def train(data: Data, job: Job) -> Greedy:
    encoder = VectorEncoderFactory([256, 256, 256])
    config = CQLConfig(
        conservative_weight=job["options"]["conservative_weight"],
        alpha_learning_rate=0.0,  # which keeps that weight fixed
        actor_encoder_factory=encoder,
        critic_encoder_factory=encoder,
    )
    return fit(config, data, job)


if __name__ == "__main__":
    run(train)
