"""Everything that can be set for a run. The defaults are the paper's for Gym.

A run's identity leaves defaults out, so changing one needs a new revision in identity.py.
"""

from collections.abc import Collection
from operator import attrgetter
from typing import Annotated, Any, Literal, Self, get_args

from pydantic import Field, model_validator

from condt.config.roles import ROLES, Part, Parts, each_part
from condt.config.values import ALIASES
from condt.envs.environment import Family, SimulatorOption
from condt.schema import Count, NonNegative, Number, Positive, Record, Whole, ZeroToOne

Schedule = Literal["joint", "pretrain"]
Windows = Literal["step", "fitted", "episode"]  # how they are drawn: see data/samplers.py
BelowOne = Annotated[Number, Field(ge=0, lt=1)]
Several = Annotated[Count, Field(ge=2)]
RuleOutput = Literal["policy", "result"]
Scalar = bool | int | float | str
Options = dict[str, Scalar | list[Scalar] | None]
EpisodeCount = Annotated[Count, Field(le=100_000)]


class ExternalRule(Record):
    """A baseline that its own Snakemake rule trains."""

    digest: str  # of the rule's files
    hands_back: RuleOutput


class ModelSettings(Record):
    layers: Count = 3
    heads: Count = 1
    width: Count = 128
    context: Count = 20
    activation: Literal["relu", "gelu"] = "relu"
    dropout: BelowOne = 0.1
    return_scale: Positive = 1000.0
    # For vector observations.
    encoder: Literal["linear", "mlp"] = "linear"
    time_deviation: NonNegative = 1.0
    # For frames. A convolution is (channels, kernel, stride).
    convolutions: tuple[tuple[Count, Count, Count], ...] = ((32, 8, 4), (64, 4, 2), (64, 3, 1))
    pixels: Literal["unit", "centred"] = "unit"

    @model_validator(mode="after")
    def _heads_divide_width(self) -> Self:
        if self.width % self.heads:
            raise ValueError(f"width ({self.width}) must be a multiple of heads ({self.heads}).")
        return self


class RotationSettings(Record):
    buckets: Count = 128
    top: Positive | None = None  # buckets span 0 to this; by default, the data's range
    draw: Literal["centred", "uniform"] = "centred"
    deviation: Positive = 1.0


class ContrastSettings(Record):
    schedule: Schedule = "joint"
    beta: NonNegative = 0.1
    pretrain_steps: Count = 100_000
    pretrain_rate: Positive = 6e-3
    keep_loss: bool = False  # after pre-training, go on with the loss at weight beta
    keep_optimiser: bool = False  # after pre-training, go on with Adam's state
    latent: Count = 128
    batch: Several = 64
    temperature: Positive = 0.1
    unit_length: bool = True
    denominator: Literal["poster", "transcription"] = "poster"
    positives: Literal["bucket", "window"] = "bucket"
    buckets: Several = 128
    window: Count | None = None  # by default, the model's context
    windows: Windows = "step"
    views: Several = 2  # steps drawn from each window


class TrainingSettings(Record):
    steps: Count = 100_000
    batch: Count = 64
    rate: Positive = 1e-4
    embedding_rate: Positive | None = None  # by default, `rate`
    embedding_rate_factor: Positive = 1.0  # it multiplies that
    warmup_steps: Count = 10_000
    final_rate_share: ZeroToOne = 1.0  # below 1, a cosine lowers `rate` to this fraction
    betas: tuple[BelowOne, BelowOne] = (0.9, 0.999)
    weight_decay: NonNegative = 1e-4
    decayed: Literal["all", "matrices"] = "all"
    clip: Positive = 0.25
    windows: Windows = "step"
    held_out: BelowOne = 0.0  # this fraction of the episodes only measures the action loss
    snapshots: Count = 5  # evenly spaced points of the learning curve, the last model included
    threads: Count = 1
    precision: Literal["auto", "fp32", "bf16"] = "auto"  # auto: bf16 where the hardware has it

    @model_validator(mode="after")
    def _warm_up_ends(self) -> Self:
        if self.warmup_steps > self.steps:
            raise ValueError(
                f"the warm-up of {self.warmup_steps} steps outlasts the run's {self.steps}; "
                "lower warmup_steps."
            )
        return self


class EvaluationSettings(Record):
    episodes: EpisodeCount = 100
    target: Number | None = None  # by default, the data's 90th-percentile return
    curve_episodes: Count = 10
    # Targets as places in the data's range of returns: 0 is its worst episode, 1 its best.
    sweep: Annotated[tuple[Number, ...], Field(max_length=100)] = (0.0, 0.25, 0.5, 0.75, 1.0, 1.25)
    sweep_episodes: EpisodeCount = 10
    step_limit: Count | None = None  # by default, the environment's own
    options: Options = Field(default_factory=dict)  # those that a user's inference takes
    # For Atari.
    subtract: Literal["raw", "clipped", "either"] = "raw"  # planning sets "either": see layers.py
    sticky_actions: ZeroToOne = 0.0
    max_noops: Whole = 29
    resize: Literal["area", "linear"] = "area"

    @model_validator(mode="after")
    def _curve_ends_in_the_final_episodes(self) -> Self:
        if self.curve_episodes > self.episodes:
            raise ValueError(
                f"curve_episodes ({self.curve_episodes}) cannot exceed episodes "
                f"({self.episodes}); lower it."
            )
        return self


GROUP_RECORDS: dict[str, type[Record]] = {
    "model": ModelSettings,
    "rotation": RotationSettings,
    "contrast": ContrastSettings,
    "training": TrainingSettings,
    "evaluation": EvaluationSettings,
}
# A user's class may read a setting by any name that YAML takes.
for _group, _aliases in ALIASES.items():
    for _alias, _stored in _aliases.items():
        setattr(GROUP_RECORDS[_group], _alias, property(attrgetter(_stored)))


def keys_of(group: str = "") -> set[str]:
    """Such as `model.width`. Without a group, those of all groups."""
    groups = [group] if group else GROUP_RECORDS
    keys = {f"{one}.{key}" for one in groups for key in GROUP_RECORDS[one].model_fields}
    return keys - {"evaluation.options"}


class Settings(Parts):  # type: ignore[misc, valid-type]
    outside: ExternalRule | None = None
    options: Options = Field(default_factory=dict)
    model: ModelSettings = ModelSettings()
    rotation: RotationSettings = RotationSettings()
    contrast: ContrastSettings = ContrastSettings()
    training: TrainingSettings = TrainingSettings()
    evaluation: EvaluationSettings = EvaluationSettings()

    @model_validator(mode="after")
    def _pairwise_losses_get_pairs(self) -> Self:
        pairs_only = self.contrast.positives == "bucket" or self.loss in ("simrcrl", "rcrl")
        if self.loss and self.contrast.views > 2 and pairs_only:
            raise ValueError(
                "contrast.views above 2 needs positives: window, and loss: ntxent or your own."
            )
        return self

    @model_validator(mode="after")
    def _only_adamw_is_kept(self) -> Self:
        if self.pretrains and self.contrast.keep_optimiser and self.optimiser != "adamw":
            raise ValueError(
                f"pre-training uses AdamW, whose state {self.optimiser} cannot take over. Set "
                "contrast.keep_optimiser to false."
            )
        return self

    @property
    def user_parts(self) -> list[tuple[str, Part]]:
        """Each of the user's classes, after its role."""
        return [(role, part) for role, part in each_part(self) if isinstance(part, Part)]

    @property
    def has_user_part(self) -> bool:
        return bool(self.user_parts)

    def options_of(self, role: str) -> Options:
        return self.options if ROLES[role].trains else self.evaluation.options

    def value(self, setting: str) -> Any:
        """Of a setting such as `training.rate`, with null as "none"."""
        group, _, key = setting.partition(".")
        options = self.options | self.evaluation.options
        value = options[key] if group == "options" else getattr(getattr(self, group), key)
        return "none" if value is None else value

    @property
    def pretrains(self) -> bool:
        return self.loss is not None and self.contrast.schedule == "pretrain"

    @property
    def beta(self) -> float:
        """The auxiliary loss's weight while the whole model trains."""
        active = self.loss is not None and (not self.pretrains or self.contrast.keep_loss)
        return self.contrast.beta if active else 0.0

    def unused(self, family: Family) -> set[str]:
        """The keys that cannot affect this run, unless a user's class reads them."""
        contrast, frames = self.contrast, family.frames
        unused = {
            "model": {"encoder", "time_deviation"} if frames else {"convolutions", "pixels"},
            "evaluation": {*get_args(SimulatorOption)} - {*family.options},
            "contrast": {"window", "windows"} if contrast.positives == "bucket" else {"buckets"},
        }
        if not family.clipped_rewards:
            unused["evaluation"] |= {"subtract"}
        if not self.pretrains:
            unused["contrast"] |= {"pretrain_steps", "pretrain_rate", "keep_loss", "keep_optimiser"}
        elif not contrast.keep_loss:
            unused["contrast"] |= {"beta"}
        if self.loss in ("rcrl", "ntxent"):
            unused["contrast"] |= {"unit_length", "denominator"}
        if self.loss == "rcrl":
            unused["contrast"] |= {"temperature"}
        if self.outside:
            unused["evaluation"] |= {"sweep", "sweep_episodes", "curve_episodes"}
        keys = {f"{group}.{key}" for group in unused for key in unused[group]}
        if self.loss is None:
            keys |= keys_of("contrast")
        if self.conditioning in ("token", "product"):
            keys |= keys_of("rotation")
        if self.outside:
            keys |= keys_of("model") | keys_of("training") - {"training.steps", "training.threads"}
        return keys

    def without(self, keys: Collection[str]) -> "Settings":
        """With these settings at their defaults, so that editing them retrains nothing."""
        kept = self.model_dump()
        for setting in keys:
            group, _, key = setting.partition(".")
            del kept[group][key]
        if self.outside:  # their defaults would not fit a short run
            kept["training"]["warmup_steps"] = kept["evaluation"]["curve_episodes"] = 1
        return Settings.model_validate(kept)
