"""What is known of each environment: the built-in ones, and any of Gymnasium's."""

import re
import sys
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass
from functools import cache, partial
from math import isnan, nan
from pathlib import Path
from traceback import extract_tb
from typing import TYPE_CHECKING, Annotated, Literal, Self

import yaml
from pydantic import BeforeValidator, Field, JsonValue, model_validator

from condt.envs.spaces import Bound, Spaces
from condt.errors import InputError, unknown
from condt.schema import Count, Number, Record

if TYPE_CHECKING:
    from gymnasium import Env

FRAME = (84, 84)
FRAME_STACK = 4  # stores and simulators give single frames; samplers and policies stack them
SimulatorOption = Literal["sticky_actions", "max_noops", "resize"]  # settings under `evaluation`
LONGEST_EPISODE = 1_000_000  # the model has an embedding for each step of an episode


class CustomEnvironment(Record):
    """An environment that `gymnasium.make` knows."""

    id: str  # "module:Name-v0" imports the module that registers it
    step_limit: Annotated[Count, Field(le=LONGEST_EPISODE)]
    kwargs: dict[str, JsonValue] = Field(default_factory=dict)
    action_bounds: tuple[Bound, Bound] | None = None  # by default, the environment's own
    random_return: Number | None = None
    expert_return: Number | None = None

    @model_validator(mode="after")
    def _references_make_a_scale(self) -> Self:
        low, high = self.random_return, self.expert_return
        if (low is None) != (high is None):
            raise ValueError("give both random_return and expert_return, or neither.")
        if low is not None and high is not None and low >= high:
            raise ValueError(f"expert_return ({high:g}) must exceed random_return ({low:g}).")
        return self

    def __str__(self) -> str:
        return self.id

    def recipe(self) -> object:
        """All but the reference scores, which only the report uses."""
        return self.model_dump(exclude={"random_return", "expert_return"}, exclude_defaults=True)

    def make(self, max_episode_steps: int | None = None, **kwargs: object) -> "Env":
        """As Gymnasium gives it, with its own actions."""
        import gymnasium

        if ":" in self.id and str(Path.cwd()) not in sys.path:  # as `python -m condt` has it
            sys.path.append(str(Path.cwd()))
        advice = (
            "Check the task's 'id' and 'kwargs'. Name an environment that another module registers "
            "as 'module:Name-v0'. docs/tasks.md lists what is not supported."
        )
        limit = max_episode_steps or self.step_limit
        with building(self.id, advice):
            return gymnasium.make(self.id, limit, **self.kwargs | kwargs)  # type: ignore[arg-type]


@contextmanager
def building(name: str, advice: str) -> Iterator[None]:
    """A simulator may raise anything, even without a message, so the error shows its line."""
    try:
        yield
    except Exception as error:
        place = extract_tb(error.__traceback__)[-1]
        raise InputError(
            f"Gymnasium cannot make {name}: {str(error) or 'it failed without a message.'}\n"
            f"  {type(error).__name__} at {place.filename}, line {place.lineno}: {place.line}\n"
            f"{advice}"
        ) from None


def _checked(given: object) -> object:
    """Chooses the form here, so that an error does not list the faults of both."""
    if isinstance(given, str):
        environment(given.lower() if given.lower() in ENVIRONMENTS else given)
        return given.lower()
    return CustomEnvironment.model_validate(given)


# What a task file gives as its `env`.
EnvironmentSpec = Annotated[str | CustomEnvironment, BeforeValidator(_checked)]


class Facts(Record):
    """One built-in environment, in families.yaml."""

    observations: Count | None = None  # the length of its vector, unless it observes frames
    actions: Count  # the length of a continuous action, or the count of discrete ones
    step_limit: Count
    random: float = nan  # the returns that are normalized to 0 and 100, if any are published
    expert: float = nan
    unit_rewards: bool = False  # no reward is beyond ±1, so clipping changes none
    other_rom: bool = False  # ale-py's ROM is not that of atari-py, DQN replay's emulator

    @model_validator(mode="after")
    def _expert_beats_random(self) -> Self:
        if self.expert <= self.random or isnan(self.expert) != isnan(self.random):
            raise ValueError("expert must exceed random.")
        return self


class Family(Record):
    """What the environments of one domain share."""

    title: str
    references_from: str  # the source of its random and expert returns
    module: str = ""  # of this package, with a `gymnasium.Env` for each one, such as `Hopper`
    simulator: str | None = None  # or else this one class, which takes the environment's `name`
    packages: tuple[str, ...] = ()  # whose versions decide its returns
    other_packages: tuple[str, ...] = ()  # which it uses, but which only change the rounding
    frames: bool = False  # it observes (84, 84) grey pictures
    discrete: bool = False  # its actions
    clipped_rewards: bool = False  # its datasets hold rewards clipped to ±1, unlike its scores
    repeated_rewards: bool = False  # its datasets pay for every step at a goal, unlike its scores
    options: tuple[SimulatorOption, ...] = ()  # the settings that its simulator takes
    in_claims: tuple[str, ...] = ()  # the environments whose tasks enter the paper's claims
    environments: dict[str, Facts] = Field(default_factory=dict)  # by their datasets' spelling


_ENTRIES = yaml.load(Path(__file__).with_name("families.yaml").read_bytes(), yaml.CSafeLoader)
FAMILIES = {domain: Family(**entry) for domain, entry in _ENTRIES.items()}
FAMILIES["custom"] = Family(title="Custom", references_from="the task files")
# These scopes always mean a domain or an environment, even if a user's task has the same name.
CLAIM_SCOPES = {"custom"} | {
    scope for domain, one in FAMILIES.items() for name in one.in_claims for scope in (domain, name)
}
# A result records the versions of all that are installed.
PACKAGES = tuple(
    dict.fromkeys(name for one in FAMILIES.values() for name in one.packages + one.other_packages)
)


@dataclass(frozen=True)
class Environment:
    """A custom environment's spaces need its simulator, so plans and reports never ask for them."""

    domain: str
    step_limit: int
    random_return: float  # both are NaN without reference scores
    expert_return: float
    find_spaces: Callable[[], Spaces]
    unit_rewards: bool = False
    other_rom: bool = False
    spelling: str = ""  # of its name, as in RL Unplugged's folder BankHeist

    @property
    def family(self) -> Family:
        return FAMILIES[self.domain]

    @property
    def is_custom(self) -> bool:
        return self.domain == "custom"

    @property
    def frames(self) -> bool:
        return self.family.frames

    @property
    def clipped_rewards(self) -> bool:
        return self.family.clipped_rewards

    @property
    def has_references(self) -> bool:
        return not isnan(self.expert_return)

    @property
    def spaces(self) -> Spaces:
        return self.find_spaces()

    @property
    def observation_shape(self) -> tuple[int, ...]:
        return self.spaces.observation_shape

    @property
    def actions(self) -> int:
        return self.spaces.actions

    @property
    def discrete(self) -> bool:
        return self.spaces.discrete


def _built_in(domain: str, name: str, facts: Facts) -> Environment:
    shape = (facts.observations,) if facts.observations else FRAME
    spaces = partial(Spaces, shape, facts.actions, FAMILIES[domain].discrete)
    flags = facts.unit_rewards, facts.other_rom
    return Environment(domain, facts.step_limit, facts.random, facts.expert, spaces, *flags, name)


ENVIRONMENTS = {
    name.lower(): _built_in(domain, name, facts)
    for domain, family in FAMILIES.items()
    for name, facts in family.environments.items()
}


def environment(name: EnvironmentSpec) -> Environment:
    if isinstance(name, CustomEnvironment):
        low, high = (nan if x is None else x for x in (name.random_return, name.expert_return))
        spaces = partial(_custom_spaces, name.model_dump_json())
        return Environment("custom", name.step_limit, low, high, spaces)
    if name in ENVIRONMENTS:
        return ENVIRONMENTS[name]
    if re.search(r"-v\d+$", name):
        raise InputError(
            f"'{name}' is not built in. Give one of Gymnasium's with its step limit, as in "
            f"'env: {{id: {name}, step_limit: 1000}}'."
        )
    raise InputError(unknown("environment", name, ENVIRONMENTS))


@cache
def _custom_spaces(as_json: str) -> Spaces:
    custom = CustomEnvironment.model_validate_json(as_json)
    with closing(custom.make()) as env:
        return Spaces.of(env, custom.id, custom.action_bounds)


def normalized_score(name: EnvironmentSpec, raw: float) -> float:
    """A raw return on the scale where random play is 0 and an expert or a human is 100.

    NaN for an environment without reference scores.
    """
    facts = environment(name)
    return 100 * (raw - facts.random_return) / (facts.expert_return - facts.random_return)
