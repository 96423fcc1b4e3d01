"""Which runs of a sweep share a panel, what the panel is called, and how panels fill a page."""

import textwrap
from collections.abc import Collection
from dataclasses import dataclass
from typing import Any

import numpy as np
from matplotlib.figure import Figure

from frp_rl import Config
from frp_rl._config import name_of
from frp_rl._files import stored_form
from frp_rl._sweep.report import blind_returns, by_setting
from frp_rl._sweep.results import Run
from paper_figures._style import look

PAGE_WIDTH = 7.2  # inches
SMALL_TYPE: Any = {"font.size": 8, "axes.titlesize": 8, "legend.fontsize": 8, "lines.markersize": 3.5}
_PAPER = "The authors' release has 15 M steps, width 256, d = 64, 16 trials and 10 seeds"
_STATED_ELSEWHERE = ("env", "memory", "ell", "seed", "updates", "width", "d", "trials", "test_every")
_RELEASE = {"resample_every": 0, "reward_input": False, "action_map": False, "test_sigma": 1, "test_map": "tiling"}
_PRESET_WORDS = {"tuned": [], "laptop": ["untuned"], "paper": ["paper's settings"], "smoke": ["smoke test"]}
_PHRASES: dict[tuple[str, Any], str] = {
    ("sampler", "qr"): "QR sampler",
    ("sampler", "haar"): "Haar sampler",
    ("resample_every", 0): "frozen words",
    ("reward_input", False): "rewards unseen",
    ("action_map", False): "no action map",
    ("action_map", True): "with an action map",
    ("fresh_trials", True): "a new start for each trial",
    ("blind", True): "blind",
}


@dataclass(frozen=True)
class Panel:
    """Finished runs that differ only in memory, ℓ and seed."""

    key: tuple[Any, str]  # the tasks, and their settings in words
    results: dict[Config, list[Any]]
    blind: list[float]  # the returns of blind agents in the same game

    @property
    def config(self) -> Config:
        return next(iter(self.results))

    @property
    def d(self) -> int:
        return self.results[self.config][0].d

    @property
    def name(self) -> str:
        tasks = " and ".join(map(_task_in_words, self.key[0]))
        return ", ".join(filter(None, [tasks, self.key[1]])).replace("$", r"\$")

    @property
    def size(self) -> str:
        config = self.config
        return f"d = {self.d}, {config.updates * config.envs * config.steps / 1e6:.2g} M steps"

    def title(self, width: int) -> str:
        seeds = "–".join(map(str, sorted({f(map(len, self.results.values())) for f in (min, max)})))
        return f"{textwrap.fill(self.name, width)}\n{self.size}, {seeds} seeds"

    def draw_baselines(self, axes: Any) -> None:
        chances = [result.evaluation.chance * self.config.trials for own in self.results.values() for result in own]
        axes.axhline(np.mean(chances), color="0.4", ls=":", lw=1, label="chance")
        if self.blind:
            axes.axhline(np.mean(self.blind), color="k", ls="-.", lw=0.8, label="blind agents")


def panels_of(runs: list[Run], hidden: Collection[str] = ()) -> list[Panel]:
    groups = by_setting(run for run in runs if run.result)
    sighted = [config for config in groups if not config.blind]
    unusual = [name for name in ("width", "trials") if len({getattr(config, name) for config in groups}) > 1]
    found: dict[Any, Panel] = {}
    for config in sighted or groups:
        words = ", ".join([*_settings(config, hidden), *(f"{name} {getattr(config, name)}" for name in unusual)])
        blind = [] if config.blind else blind_returns(groups, config)
        key = config.env, words, config.d or 0, config.updates
        found.setdefault(key, Panel(key[:2], {}, blind)).results[config] = list(groups[config].values())
    return [found[key] for key in sorted(found, key=lambda key: (bool(key[1]), key[0], key[2], key[1], key[3]))]


def comparisons_of(runs: list[Run]) -> list[Panel]:
    """Those with more than one word length, if there are any."""
    panels = panels_of(runs)
    return [panel for panel in panels if len({config.ell for config in panel.results}) > 1] or panels


def _task_in_words(name: str) -> str:
    return name if ":" in name else name.replace("minesweeper", "mine-sweeper").replace("-", " ").title()


def _settings(config: Config, hidden: Collection[str]) -> list[str]:
    """In words, how it differs from its task's default."""
    values = {k: v for k, v in vars(config).items() if k not in (*_STATED_ELSEWHERE, *hidden)}

    def changes_from(preset: str) -> dict[str, Any]:
        usual = Config.preset(preset, env=config.env, memory=config.memory)
        return {name: value for name, value in values.items() if value != getattr(usual, name)}

    preset = min(_PRESET_WORDS, key=lambda name: len(changes_from(name)))
    changes, words = changes_from(preset), list(_PRESET_WORDS[preset])
    if not config.action_map and preset == "tuned":  # even where that is the default, since it makes the game easier
        changes = {"action_map": False} | changes
    if _RELEASE.items() <= values.items() and preset != "paper":
        words.append("release's switches")
        changes = {"sampler": config.sampler} | {k: v for k, v in changes.items() if k not in _RELEASE}
    return words + [_PHRASES.get((k, v), f"{k.replace('_', ' ')} {v}") for k, v in changes.items()]


def agent_look(config: Config) -> dict[str, Any]:
    label = f"{name_of(config.memory).upper()}, ℓ = {config.ell}"
    return look(config.ell.bit_length() - 1) | {"label": label} | ({"mfc": "w"} if config.memory == "gru" else {})


def page(title: str, runs: list[Run], height: float) -> Figure:
    missing = sum(run.result is None for run in runs)
    sizes = {(run.config.width, run.config.trials) for run in runs}
    ours = "Ours have width {} and {} trials. ".format(*min(sizes)) if len(sizes) == 1 else ""
    title += f". {missing} of {len(runs)} runs are missing" * bool(missing)
    figure = Figure(figsize=(PAGE_WIDTH, 1 + height), dpi=150, layout="constrained")
    figure.suptitle(f"{title}\n{ours}{_PAPER}", parse_math=False, wrap=True, fontsize=8.5)
    return figure


def pairs_of_axes(figure: Figure, panels: list[Panel], **sharing: bool) -> list[Any]:
    """Two axes under each panel's title, with two panels in a row."""
    parts = figure.subfigures(-(-len(panels) // 2), min(len(panels), 2), squeeze=False).ravel()
    for part, panel in zip(parts, panels, strict=False):
        part.suptitle(panel.title(width=56), fontsize=8)
    return [part.subplots(1, 2, **sharing) for part in parts[: len(panels)]]


def one_legend(figure: Figure) -> None:
    entries = {
        label: handle for axes in figure.axes for handle, label in zip(*axes.get_legend_handles_labels(), strict=True)
    }
    labels = sorted(entries)
    figure.legend([entries[label] for label in labels], labels, loc="outside lower center", ncols=5)


def settings_of(runs: list[Run]) -> dict[str, Any]:
    seeds = {config: [seed for seed in results if results[seed]] for config, results in by_setting(runs).items()}
    return {"runs": [stored_form(config) | {"seed": seeds[config]} for config in seeds]}
