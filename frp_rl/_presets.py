"""Named settings, as changes to the defaults of `Config`. Stored runs resume by these, so a released one is fixed."""

from typing import Any, Literal

PresetName = Literal["smoke", "laptop", "tuned", "paper"]

PRESETS: dict[str, dict[str, Any]] = {
    "smoke": {
        "width": 16,
        "head": (16,),
        "s5_layers": 1,
        "updates": 6,
        "envs": 8,
        "steps": 32,
        "minibatches": 2,
        "test_every": 3,
    },
    "laptop": {},
    "tuned": {},  # and what `tuning` gives
    "paper": {
        "d": 64,
        "action_map": False,
        "trials": 16,
        "normalise": False,
        "sampler": "qr",
        "resample_every": 0,
        "reward_input": False,
        "test_sigma": 1.0,
        "width": 256,
        "encoder": (128,),
        "head": (128, 128),
        "s5_layers": 4,
        "s5_steps": (0.001, 0.1),
        "updates": 228,
        "steps": 1024,
        "epochs": 30,
        "minibatches": 8,
        "learning_rate": 5e-5,
        "anneal": False,
        "discount": 0.99,
        "gae_lambda": 1.0,
        "value_weight": 1.0,
        "entropy_weight": 0.0,
        "test_map": "tiling",
        "test_every": 1,
    },
}


def tuning(env: tuple[Any, ...], memory: Any) -> dict[str, Any]:
    """What the preset `tuned` changes, for the cases that `laptop` does not learn."""
    task = env[0].removesuffix("-easy") if len(env) == 1 and isinstance(env[0], str) else None
    if task == "repeat-previous":
        # Actions do not affect the cards, so later rewards only add noise to an action's advantage. A value is then
        # a single reward, which needs a larger scale to be learnt. A run may stay near chance for 200 updates.
        return {"discount": 0.0, "value_scale": 0.5, "action_map": False, "updates": 600, "test_every": 60}
    if task == "minesweeper" and memory == "s5":
        # Modes that turn quickly cannot hold a board, and trials of a few steps have small values.
        return {"s5_frequencies": "zero", "value_scale": 0.2}
    return {}
