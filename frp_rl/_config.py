"""Everything that decides a run."""

import math
from dataclasses import dataclass, fields, replace
from typing import Any, Literal, get_args, get_origin

from freeprob._shared.checks import choice, count, finite, require, single

MapName = Literal["haar", "tiling", "padding", "identity"]
PresetName = Literal["smoke", "laptop", "paper"]
_MAY_BE_ZERO = ("seed", "resample_every", "entropy_weight", "value_weight", "discount", "gae_lambda")
_MOST = {"d": 1024, "words": 2**16, "ell": 16, "width": 4096, "s5_layers": 64, "discount": 1, "gae_lambda": 1}


@dataclass(frozen=True)
class Config:
    """The settings of a run. The defaults are the preset `laptop`, and follow the method as the talk describes it.

    >>> Config.preset("paper", ell=4).generators
    4
    """

    env: tuple[str, ...] = ("cartpole",)
    """The training tasks: cartpole, higher-lower, minesweeper, repeat-first, repeat-previous, pendulum, battleship,
    concentration, labyrinth-escape or labyrinth-explore, perhaps with -medium or -hard, or module:variable for your
    own. Each meta-episode draws one."""
    test_env: str | None = None
    """The task to test on, which may be held out. Without it, the first training task."""
    memory: Literal["gru", "s5"] = "gru"
    """The recurrent layer."""
    seed: int = 0
    """It fixes the whole run."""

    ell: int = 2
    """The word length. 1 is ordinary random projection."""
    words: int = 256
    """The number of words, n to the power ell."""
    n: int | None = None
    """The number of generators. It follows from words and ell, and is only checked."""
    d: int | None = None
    """The size of the generators. Without it, the largest observation's length, and at least 4."""
    keep: int | None = None
    """How many leading coordinates of the projected observation the agent sees. Without it, all."""
    sigma: float = math.sqrt(2)
    """The scale of the observation map."""
    action_map: bool = True
    """Whether each meta-episode draws a Haar map of the logits, or of a continuous action."""
    trials: int = 4
    """Trials in a meta-episode, all from one initial state."""
    normalise: bool = True
    """Whether observations and rewards are divided by the task's units. Reported returns never are."""

    sampler: Literal["haar", "qr"] = "haar"
    """qr is the release's sampler, which omits the sign correction."""
    resample_every: int = 1
    """Updates between draws of the generators. 0 freezes them, as in the release."""
    reward_input: bool = True
    """Whether the agent sees the last reward. In the release it does not."""
    test_sigma: float | None = None
    """The scale of the test map: 1 in the release. Without it, sigma."""

    width: int = 64
    """The width of the memory."""
    encoder: tuple[int, ...] = ()
    """The widths of the encoder's layers before its last, which has the memory's width."""
    head: tuple[int, ...] = (64,)
    """The hidden widths of the actor, and of the critic."""
    s5_layers: int = 2
    """The number of residual blocks in S5."""
    s5_steps: tuple[float, float] = (0.03, 1.0)
    """The range of S5's initial time steps."""

    updates: int = 400
    """The number of rollouts, each followed by its gradient steps."""
    envs: int = 64
    """Parallel environments."""
    steps: int = 128
    """Steps of each environment in a rollout."""
    epochs: int = 3
    """Passes over a rollout."""
    minibatches: int = 4
    """Gradient steps in a pass. It must divide envs."""
    learning_rate: float = 5e-3
    """Adam's step size."""
    anneal: bool = True
    """Whether that falls linearly to 0."""
    discount: float = 0.998
    """It runs across trials."""
    gae_lambda: float = 0.85
    """The decay of the advantage estimate."""
    clip: float = 0.2
    """PPO's clipping range, for policy and value."""
    value_weight: float = 2.0
    """The weight of half the value's squared error."""
    entropy_weight: float = 0.04
    """The weight of the entropy bonus."""
    max_grad_norm: float = 0.5
    """Longer gradients are scaled down to this."""

    test_map: MapName = "haar"
    """The map in place of a word, in tests during training."""
    test_every: int = 40
    """Updates between tests."""

    def __post_init__(self) -> None:
        for field in fields(self):
            object.__setattr__(self, field.name, _checked(field.name, getattr(self, field.name), field.type))
        if not self.env:
            raise ValueError("env must name at least one task")
        if self.generators**self.ell != self.words or self.n not in (None, self.generators):
            raise ValueError(
                f"n to the power ell must be the number of words, {self.words}, but ell = {self.ell}"
                + (f" and n = {self.n}" if self.n else " fits no whole n")
                + "; change ell, or set words"
            )
        if self.envs % self.minibatches:
            raise ValueError(f"minibatches must divide envs = {self.envs}, got {self.minibatches}")
        if self.memory == "s5" and self.width % 2:
            raise ValueError(f"S5 keeps complex numbers, so width must be even, got {self.width}")
        if len(self.s5_steps) != 2 or self.s5_steps[0] > self.s5_steps[1]:
            raise ValueError(f"s5_steps must be a least and a greatest step, got {self.s5_steps}")
        object.__setattr__(self, "n", None)  # so that naming it does not make another configuration

    @property
    def generators(self) -> int:
        """The n with nˡ = words."""
        return round(self.words ** (1 / self.ell))

    @property
    def tested(self) -> str:
        """The name of the test task."""
        return self.test_env or self.env[0]

    @staticmethod
    def preset(name: str, **changes: Any) -> "Config":
        """The preset "smoke" (seconds), "laptop" (minutes) or "paper" (the release's sizes and switches)."""
        return replace(PRESETS[choice("preset", name, PRESETS)], **changes)


def _checked(name: str, value: Any, kind: Any) -> Any:
    """The value as its field's type. Every number is positive, unless it is listed."""
    options = get_args(kind)
    if get_origin(kind) is Literal:
        return choice(name, value, options)
    if get_origin(kind) is tuple:
        return tuple(
            _checked(name, item, options[0]) for item in (value if isinstance(value, list | tuple) else [value])
        )
    if options:
        return None if value is None else _checked(name, value, options[0])
    if kind in (str, bool):
        if not isinstance(value, kind):
            raise TypeError(f"{name} must be a {kind.__name__}, got {value!r}")
        return value
    least, most = int(name not in _MAY_BE_ZERO), _MOST.get("width" if name in ("encoder", "head") else name, 2**31 - 1)
    if kind is int:
        return count(name, value, least, most)
    number = finite(name, value)
    require(name, number, number > 0 if least else number >= 0, "positive" if least else "at least 0")
    require(name, number, number <= most, f"at most {most:,}")
    return single(name, number)


PRESETS = {
    "smoke": Config(width=16, head=(16,), s5_layers=1, updates=6, envs=8, steps=32, minibatches=2, test_every=3),
    "laptop": Config(),
    "paper": Config(
        d=64,
        action_map=False,
        trials=16,
        normalise=False,
        sampler="qr",
        resample_every=0,
        reward_input=False,
        test_sigma=1.0,
        width=256,
        encoder=(128,),
        head=(128, 128),
        s5_layers=4,
        s5_steps=(0.001, 0.1),
        updates=228,
        steps=1024,
        epochs=30,
        minibatches=8,
        learning_rate=5e-5,
        anneal=False,
        discount=0.99,
        gae_lambda=1.0,
        value_weight=1.0,
        entropy_weight=0.0,
        test_map="tiling",
        test_every=1,
    ),
}
