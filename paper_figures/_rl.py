"""In-context RL, from a sweep's results."""

import textwrap
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

import freeprob as fp
import frp_rl
from freeprob._shared.checks import Array
from frp_rl import Config
from frp_rl._files import stored_form
from frp_rl._sweep.report import by_setting, differences, mean_and_error, table
from frp_rl._sweep.results import Run
from paper_figures._style import Drawn, compare, log_ticks, look, panels

_PAPER = "The authors' release has 15 M steps, width 256, d = 64, 16 trials and 10 seeds"
Groups = dict[Config, list[Any]]


def _by_task(runs: list[Run], *hidden: str) -> dict[tuple[Any, str], Groups]:
    """Finished runs that differ only in memory and ℓ, under their tasks and the settings that tell them from others."""
    groups, tasks = by_setting(run for run in runs if run.result), dict[Any, Groups]()
    for env in dict.fromkeys(config.env for config in groups):
        for config, settings in differences([one for one in groups if one.env == env], hidden).items():
            tasks.setdefault((env, settings), {})[config] = list(groups[config].values())
    return tasks


def _scale(settings: str, groups: Groups) -> str:
    """The task, any switch that is not as described, and the size of the runs."""
    (config, (result, *_)), counts = next(iter(groups.items())), sorted({len(results) for results in groups.values()})
    switches = ("test_env", "sampler", "resample_every", "reward_input", "test_sigma", "action_map", "test_map")
    changed = [f"{name}={getattr(config, name)}" for name in switches if getattr(config, name) != getattr(Config, name)]
    lines = ["+".join(config.env), *textwrap.wrap(" ".join(dict.fromkeys(sorted(settings.split() + changed))), 36)]
    lines.append(
        f"{config.updates * config.envs * config.steps / 1e6:.2g} M steps, width {config.width}, d = {result.d}"
    )
    return "\n".join([*lines, f"{config.trials} trials, seeds: {' or '.join(map(str, counts))}"]).replace("$", r"\$")


def _title(text: str, runs: list[Run]) -> str:
    missing = sum(run.result is None for run in runs)
    return text + f". {missing} of {len(runs)} runs are missing" * bool(missing) + f"\n{_PAPER}"


def _settings(runs: list[Run]) -> dict[str, Any]:
    seeds = {config: [seed for seed in results if results[seed]] for config, results in by_setting(runs).items()}
    return {"runs": [stored_form(config) | {"seed": seeds[config]} for config in seeds]}


def _look(config: Config) -> dict[str, Any]:
    return look(config.ell.bit_length() - 1) | ({"mfc": "w"} if config.memory == "gru" else {})


def _chance(axes: Any, groups: Groups) -> None:
    values = [result.evaluation.chance * config.trials for config in groups for result in groups[config]]
    axes.axhline(np.mean(values), color="0.4", ls=":", label="chance")


def _curves(axes: Any, groups: Groups, name: str) -> list[dict[str, Any]]:
    numbers = []
    for config, results in groups.items():
        values = np.fmax.accumulate(np.array([result.curve[name] for result in results], float), axis=1)
        known, look = ~np.isnan(values).any(axis=0), _look(config)
        steps, (mean, error) = np.array(results[0].curve["steps"])[known], mean_and_error(values[:, known])
        label, style = f"{config.memory.upper()}, ℓ = {config.ell}", "-" if config.memory == "s5" else "--"
        axes.plot(steps / 1e6, mean, style, label=label, lw=1, markevery=1 + steps.size // 12, **look)
        if error:
            axes.fill_between(
                steps / 1e6, np.subtract(mean, error), np.add(mean, error), color=look["color"], alpha=0.15
            )
        numbers.append({"curve": label, "steps": steps, "mean": mean, "stderr": error})
    if name == "test_mer" or config.env == (config.tested,):
        _chance(axes, groups)
    axes.set(xlabel="million steps", ylabel=f"{name.partition('_')[0]} MMER")
    return numbers


def rl_depth(seed: int, runs: list[Run]) -> Drawn:
    """The depth experiment: one curve for each word length, on the task and memory that have the most."""
    tasks = _by_task(runs, "words").items()
    options = [(key, {c: r for c, r in task.items() if c.memory == m}) for key, task in tasks for m in ("s5", "gru")]
    key, groups = max(options, key=lambda option: (len(option[1]), sum(config.updates for config in option[1])))
    figure, (left, right) = panels(_title("Test return against word length", runs), 2, height=4)
    numbers: dict[str, Any] = {"task": key, "curves": _curves(left, groups, "test_mer")}
    for config, results in groups.items():
        returns = [result.evaluation.total_return for result in results]
        right.plot([config.ell * 1.08] * len(returns), returns, ".", color="0.6")
        right.errorbar(config.ell, *mean_and_error(returns), capsize=3, **_look(config))
        numbers.setdefault("final", []).append({"ell": config.ell, "returns": returns})
    log_ticks(right, [config.ell for config in groups], "word length ℓ")
    right.set(title="Each seed, and their mean\nwith its standard error", ylabel="final return")
    left.set_title(_scale(key[1], groups))
    left.legend()
    return figure, _settings(runs), numbers


def rl_curves(seed: int, runs: list[Run]) -> Drawn:
    """Figure 2: train and test MMER for each task."""
    tasks, numbers = _by_task(runs), list[Any]()
    figure, grid = panels(_title("The best mean return so far, ± a standard error", runs), 2 * len(tasks), len(tasks))
    for (key, groups), top, bottom in zip(tasks.items(), grid, grid[len(tasks) :], strict=False):
        numbers.append(
            {"task": key, "train": _curves(top, groups, "train_mmer"), "test": _curves(bottom, groups, "test_mer")}
        )
        top.set_title(_scale(key[1], groups))
        bottom.legend(loc="upper center", bbox_to_anchor=(0.5, -0.2), ncols=2)
    return figure, _settings(runs), numbers


def rl_table(seed: int, runs: list[Run]) -> Drawn:
    """Table 1: the final test return of RP and FRP, for each task and memory."""
    tasks = _by_task(runs)
    figure, grid = panels(
        _title("Final test return ± a standard error. ℓ = 1 is RP, and the dotted line is chance", runs),
        len(tasks),
        4,
        3.8,
    )
    for axes, (key, groups) in zip(grid, tasks.items(), strict=True):
        labels = []
        for place, (config, results) in enumerate(groups.items()):
            mean, error = mean_and_error([result.evaluation.total_return for result in results])
            axes.errorbar(place, mean, error, capsize=3, **_look(config))
            labels.append(f"{config.memory.upper()}\nℓ = {config.ell}\n{mean:.2f}")
        _chance(axes, groups)
        axes.set_xticks(range(len(groups)), labels, fontsize=9)
        axes.set(title=_scale(key[1], groups), xlim=(-0.5, len(groups) - 0.5), ylabel="return")
    return figure, _settings(runs), table(runs)


def _observations(name: str, seed: int) -> Array:
    """4,096 of them, under a uniform policy, scaled so that XXᵀ has trace 1."""
    task, key = frp_rl.make_task(name), jax.random.key(seed)
    env, unchanged = (
        frp_rl.MetaEnv([task], Config(d=task.observations, trials=1, action_map=False)),
        jnp.eye(task.observations)[None],
    )

    def step(state: Any, keys: Any) -> Any:
        noise = jax.random.normal(keys[0], (64, env.actions))  # a discrete task takes the largest
        return env.step(state, noise, keys[1], unchanged)[0], state.inputs[:, : task.observations]

    seen = jax.jit(lambda: jax.lax.scan(step, env.reset(key, unchanged, 64), jax.random.split(key, (64, 2)))[1])()
    return np.asarray(seen, float).reshape(-1, task.observations) / float(jnp.linalg.norm(seen))


def theory_against_rl(seed: int, runs: list[Run]) -> Drawn:
    """Effective dimension of each task's observations, predicted and measured, and test return against it."""
    gamma, trials, tasks, numbers = 0.1, 128, _by_task(runs), []
    title = _title(
        f"Effective dimension at γ = {gamma}, for XXᵀ of trace 1: the limit (lines) and {trials} Haar draws (points)",
        runs,
    )
    figure, grid = panels(title, 2 * len(tasks), len(tasks))
    for (key, groups), top, bottom in zip(tasks.items(), grid, grid[len(tasks) :], strict=False):
        config = next(iter(groups))
        own_d = groups[config][0].d
        spectrum = np.linalg.svdvals(_observations(config.tested, seed)) ** 2
        pairs = {one.ell: one.generators for one in groups} | {e: n for n, e in _depths(config.words)}
        ell, n = np.transpose(sorted(pairs.items()))
        curves = {}
        for k, d in enumerate(dict.fromkeys([own_d, max(64, spectrum.size)])):
            nu = np.pad(spectrum, (0, d - spectrum.size))
            run = fp.simulate_effective_dimension(nu, n, ell, gamma, d=d, trials=trials, seed=seed, progress=False)
            limit = fp.effective_dimension(nu, n, ell, gamma)
            label = f"d = {d}: within {np.abs(run.mean / limit - 1).max():.0%}"
            curves[d] = compare(top, k, label, ell, d * limit, d * run.mean, d * run.stderr)
        measured, points = dict(zip(ell, curves[own_d]["mean"], strict=True)), list[Any]()
        for one, results in groups.items():
            mean, error = mean_and_error([result.evaluation.total_return for result in results])
            first = all(point["memory"] != one.memory for point in points)
            style = look(2 + (one.memory == "s5")) | {"label": one.memory.upper() if first else None}
            bottom.errorbar(measured[one.ell], mean, error, ls="none", **style)
            bottom.annotate(f"ℓ = {one.ell}", (measured[one.ell], mean), (5, 3), textcoords="offset points", fontsize=8)
            points.append({"memory": one.memory, "ell": one.ell, "d_eff": measured[one.ell], "return": mean})
        log_ticks(top, ell, "word length ℓ")
        top.set(title=f"{_scale(key[1], groups)}; rank {np.sum(spectrum > 1e-12)}", ylabel="$d_{\\rm eff}$")
        bottom.set(xlabel=f"measured $d_{{\\rm eff}}$ at d = {own_d}", ylabel="final test return", xmargin=0.25)
        top.legend()
        bottom.legend(loc="upper center", bbox_to_anchor=(0.5, -0.2), ncols=2)
        numbers.append({"task": key, "spectrum": spectrum, "dimension": curves, "returns": points})
    return figure, _settings(runs) | {"gamma": gamma, "trials": trials}, numbers


def _depths(words: int) -> list[tuple[int, int]]:
    return [(n, ell) for ell in (1, 2, 4, 8) if (n := round(words ** (1 / ell))) ** ell == words]


FIGURES = rl_depth, rl_curves, rl_table, theory_against_rl
