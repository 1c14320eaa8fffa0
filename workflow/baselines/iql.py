"""Implicit Q-learning (Kostrikov et al. 2022), with the settings of d3rlpy's reproduction."""

from d3rlpy.algos import IQLConfig
from d3rlpy.optimizers import AdamFactory, CosineAnnealingLRFactory
from d3rlpy.preprocessing import ReturnBasedRewardScaler
from shared.job import Data, Job, run, step_count
from shared.q_learning import Greedy, fit


def train(data: Data, job: Job) -> Greedy:
    cosine = CosineAnnealingLRFactory(T_max=step_count(job))
    config = IQLConfig(
        expectile=job["options"]["expectile"],
        weight_temp=job["options"]["temperature"],
        actor_optim_factory=AdamFactory(lr_scheduler_factory=cosine),
        reward_scaler=ReturnBasedRewardScaler(multiplier=1000.0),
    )
    return fit(config, data, job)


if __name__ == "__main__":
    run(train)
