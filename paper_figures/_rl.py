"""In-context RL, from a sweep's results."""

from collections.abc import Iterator
from dataclasses import replace
from functools import cache
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from matplotlib import rc_context
from matplotlib.ticker import MaxNLocator

import freeprob as fp
import frp_rl
from freeprob._shared.checks import Array
from frp_rl import Config
from frp_rl._statistics import LEVEL, mean_and_error, summary
from frp_rl._sweep.report import LEAST_SEEDS, by_setting, gains, table
from frp_rl._sweep.results import Run
from paper_figures._rl_panels import (
    SMALL_TYPE,
    Panel,
    agent_look,
    comparisons_of,
    one_legend,
    page,
    pairs_of_axes,
    panels_of,
    settings_of,
)
from paper_figures._style import Drawn, compare, log_ticks, look

_PAPER_D = 64
_MEASURES = {"return": "final return", "mmer": "MMER"}
_GAMMA, _TRIALS = 0.1, 128  # of the effective dimension


def _returns(results: list[Any]) -> list[float]:
    return [result.evaluation.total_return for result in results]


def _curves(axes: Any, panel: Panel, name: str) -> list[dict[str, Any]]:
    numbers = []
    for config, results in panel.results.items():
        values = np.fmax.accumulate(np.array([result.curve[name] for result in results], float), axis=1)
        known = ~np.isnan(values).any(axis=0)
        steps = np.array(results[0].curve["steps"])[known]
        mean, error = mean_and_error(values[:, known])
        style = agent_look(config)
        axes.plot(
            steps / 1e6, mean, "-" if config.memory == "s5" else "--", lw=1, markevery=1 + steps.size // 6, **style
        )
        if error:
            band = np.subtract(mean, error), np.add(mean, error)
            axes.fill_between(steps / 1e6, *band, color=style["color"], alpha=0.15, lw=0)
        numbers.append({"curve": style["label"], "steps": steps, "mean": mean, "stderr": error})
    if name == "test_mer" or panel.config.env == (panel.config.tested,):
        panel.draw_baselines(axes)
    axes.set(xlabel=f"million steps ({name.partition('_')[0]})")
    return numbers


@rc_context(SMALL_TYPE)
def rl_depth(seed: int, runs: list[Run]) -> Drawn:
    """The depth experiment: one curve for each word length, on the task and memory that have the most."""
    options = [
        replace(panel, results={config: own for config, own in panel.results.items() if config.memory == memory})
        for panel in panels_of(runs, hidden=["words"])
        for memory in ("s5", "gru")
    ]
    panel = max(options, key=lambda one: (len(one.results), sum(config.updates for config in one.results)))
    figure = page("Test return against word length", runs, height=2.8)
    left, right = figure.subplots(1, 2)
    numbers: dict[str, Any] = {"task": panel.key, "curves": _curves(left, panel, "test_mer"), "final": []}
    for config, results in panel.results.items():
        right.plot([config.ell * 1.08] * len(results), _returns(results), ".", color="0.6")
        right.errorbar(config.ell, *mean_and_error(_returns(results)), capsize=3, **agent_look(config))
        numbers["final"].append({"ell": config.ell, "returns": _returns(results)})
    log_ticks(right, [config.ell for config in panel.results], "word length ℓ")
    right.set(title="Each seed, and their mean\nwith its standard error", ylabel="final return")
    left.set(title=panel.title(width=56), xlabel="million steps", ylabel="test MMER")
    left.legend()
    return figure, settings_of(runs), numbers


@rc_context(SMALL_TYPE)
def rl_curves(seed: int, runs: list[Run]) -> Drawn:
    """Figure 2: train and test MMER for each task."""
    panels, numbers = comparisons_of(runs), []
    figure = page("The best mean return so far (MMER) ± a standard error", runs, 1.75 * -(-len(panels) // 2))
    for panel, (left, right) in zip(panels, pairs_of_axes(figure, panels, sharey=True), strict=True):
        curves = {"train": _curves(left, panel, "train_mmer"), "test": _curves(right, panel, "test_mer")}
        numbers.append({"task": panel.key, "d": panel.d} | curves)
        left.set_ylabel("MMER")
    one_legend(figure)
    return figure, settings_of(runs), numbers


@rc_context(SMALL_TYPE)
def rl_table(seed: int, runs: list[Run]) -> Drawn:
    """Table 1: the final test return of RP and FRP, for each task and memory."""
    panels = comparisons_of(runs)
    rows, columns = -(-len(panels) // 3), min(len(panels), 3)
    figure = page("Final test return ± a standard error, against word length. ℓ = 1 is RP", runs, 2 * rows)
    for number, panel in enumerate(panels, 1):
        axes = figure.add_subplot(rows, columns, number)
        for place, (config, results) in enumerate(panel.results.items()):
            axes.errorbar(place, *mean_and_error(_returns(results)), capsize=3, ls="none", **agent_look(config))
        panel.draw_baselines(axes)
        axes.set_xticks(range(len(panel.results)), [f"ℓ = {config.ell}" for config in panel.results], fontsize=7)
        axes.set(title=panel.title(width=34), xlim=(-0.5, len(panel.results) - 0.5))
    figure.supylabel("return", fontsize=8)
    one_legend(figure)
    return figure, settings_of(runs), table(runs)


def _paired_gains(runs: list[Run]) -> Iterator[dict[str, Any]]:
    """FRP minus RP wherever both were run, and how much more that is with the QR sampler than with Haar's."""
    groups = by_setting(runs)
    for panel in panels_of(runs):
        for config in panel.results:
            name = f"{panel.name}, {panel.size}; {agent_look(config)['label']}"
            own = {measure: gains(groups, config, measure) for measure in _MEASURES}
            yield {"setting": name, "less_haar": False} | {m: _summary(list(own[m].values())) for m in _MEASURES}
            if config.sampler == "qr":
                haar = {measure: gains(groups, replace(config, sampler="haar"), measure) for measure in _MEASURES}
                excess = {m: [own[m][seed] - haar[m][seed] for seed in own[m] if seed in haar[m]] for m in _MEASURES}
                yield {"setting": name, "less_haar": True} | {m: _summary(excess[m]) for m in _MEASURES}


def _summary(gaps: list[float]) -> dict[str, Any] | None:
    return summary(gaps) if len(gaps) >= LEAST_SEEDS else None


@rc_context(SMALL_TYPE)
def rl_gains(seed: int, runs: list[Run]) -> Drawn:
    """FRP minus RP in every setting, in the final return and in the paper's MMER, with the sampler's share."""
    rows = [row for row in _paired_gains(runs) if row["return"]]
    title = f"FRP minus RP, with {LEVEL:.0%} intervals, wherever they share {LEAST_SEEDS} seeds or more"
    figure = page(title, runs, 0.8 + 0.19 * len(rows))
    pair = figure.subplots(1, 2, sharex=True, sharey=True)
    for axes, (measure, label) in zip(pair, _MEASURES.items(), strict=True):
        for place, row in enumerate(rows):
            if gain := row[measure]:
                axes.errorbar(gain["mean"], place, xerr=gain["high"] - gain["mean"], **look(row["less_haar"]))
        axes.axvline(0, color="0.4", lw=0.8)
        axes.set(xlabel=label, ylim=(len(rows), -1))
    labels = ["the row above, less the same with Haar" if row["less_haar"] else row["setting"] for row in rows]
    pair[0].set_yticks(range(len(rows)), labels, fontsize=7)
    return figure, settings_of(runs), rows


@cache
def _spectrum(name: str, d: int, seed: int) -> Array:
    """Of XXᵀ, scaled to trace 1, for 4,096 observations under a uniform policy, as T₁ gives them."""
    task, key = frp_rl.make_task(name), jax.random.key(seed)
    length = min(task.observations, d)
    env = frp_rl.MetaEnv([task], Config(d=length, trials=1, action_map=False))
    unchanged = jnp.eye(length)[None]

    def step(state: Any, keys: Any) -> Any:
        noise = jax.random.normal(keys[0], (64, env.actions))  # a discrete task takes the largest
        return env.step(state, noise, keys[1], unchanged)[0], state.inputs[:, :length]

    seen = jax.jit(lambda: jax.lax.scan(step, env.reset(key, unchanged, 64), jax.random.split(key, (64, 2)))[1])()
    squares = np.linalg.svdvals(np.asarray(seen, float).reshape(-1, length)) ** 2
    return squares / squares.sum()


def _dimensions(axes: Any, panel: Panel, spectrum: Array, seed: int) -> dict[int, Any]:
    """Against ℓ, at the runs' own d and at the paper's."""
    words, curves = panel.config.words, {}
    usual = {ell: n for ell in (1, 2, 4, 8) if (n := round(words ** (1 / ell))) ** ell == words}
    ell, n = np.transpose(sorted((usual | {config.ell: config.generators for config in panel.results}).items()))
    for d in dict.fromkeys([panel.d, max(_PAPER_D, spectrum.size)]):
        nu = np.pad(spectrum, (0, d - spectrum.size))
        run = fp.simulate_effective_dimension(nu, n, ell, _GAMMA, d=d, trials=_TRIALS, seed=seed, progress=False)
        limit = d * fp.effective_dimension(nu, n, ell, _GAMMA)
        style, label = (6, "at d = 64") if d == _PAPER_D else (4, "at the runs' own d")
        curves[d] = compare(axes, style, label, ell, limit, d * run.mean, d * run.stderr)
    log_ticks(axes, ell, "word length ℓ")
    axes.set(ylabel=r"$d_{\rm eff}$")
    return curves


@rc_context(SMALL_TYPE)
def theory_against_rl(seed: int, runs: list[Run]) -> Drawn:
    """Effective dimension of each task's observations, predicted and measured, and test return against it."""
    panels, numbers = comparisons_of(runs), []
    title = (
        f"Left: the effective dimension at γ = {_GAMMA}, for XXᵀ of trace 1, in the limit (lines) and in {_TRIALS} "
        "Haar draws (points).\nRight: the final test return against it"
    )
    figure = page(title, runs, 1.75 * -(-len(panels) // 2))
    for panel, (left, right) in zip(panels, pairs_of_axes(figure, panels), strict=True):
        spectrum = _spectrum(panel.config.tested, panel.d, seed)
        curves = _dimensions(left, panel, spectrum, seed)
        measured, points = dict(zip(curves[panel.d]["x"], curves[panel.d]["mean"], strict=True)), []
        for config, results in panel.results.items():
            mean, error = mean_and_error(_returns(results))
            right.errorbar(measured[config.ell], mean, error, ls="none", **agent_look(config))
            points.append({"memory": config.memory, "ell": config.ell, "d_eff": measured[config.ell], "return": mean})
        right.set(xlabel=r"measured $d_{\rm eff}$", ylabel="return", xmargin=0.25)
        right.xaxis.set_major_locator(MaxNLocator(2))
        numbers.append({"task": panel.key, "d": panel.d, "spectrum": spectrum, "dimension": curves, "returns": points})
    one_legend(figure)
    return figure, settings_of(runs) | {"gamma": _GAMMA, "trials": _TRIALS}, numbers


FIGURES = rl_depth, rl_curves, rl_table, rl_gains, theory_against_rl
