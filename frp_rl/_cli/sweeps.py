"""The commands on many runs: sweep and report."""

import sys
import time
from dataclasses import dataclass, field, fields, make_dataclass, replace
from datetime import timedelta
from pathlib import Path
from typing import Annotated, Any, Literal, get_args

from tyro.conf import FlagCreatePairsOff, Positional, arg

from freeprob._shared.checks import count, positive, single
from freeprob._shared.flags import Maybe, Switch
from freeprob._shared.output import print_document
from frp_rl._config import Config
from frp_rl._presets import PresetName
from frp_rl._sweep.grid import LIST_SETTINGS, batches, expand, read_grids


def _axis(name: str, kind: Any) -> Any:
    one = get_args(kind)[0] if name == "env" or type(None) in get_args(kind) else kind
    values = kind if name in LIST_SETTINGS else tuple[one, ...]  # type: ignore[valid-type]
    hints: dict[str, Any] = {} if name == "memory" else {"metavar": "VALUE [VALUE ...]"}
    return name, Annotated[values | None, arg(help_behavior_hint="", **hints)], field(default=None)


_Axes: Any = make_dataclass("_Axes", [_axis(setting.name, setting.type) for setting in fields(Config)], frozen=True)


@dataclass(frozen=True)
class Sweep:
    """Train and test every combination of settings. The same command skips finished runs and resumes the others.

    Every setting of train is a flag here too, and takes several values, except that the values of --encoder, --head
    and --s5-steps make up one setting. Flags override the --grid file.

    Example: frp-rl sweep --env cartpole repeat-first --memory gru s5 --ell 1 2 --seed 0 1 2 --out runs/sweep
    """

    out: Path
    """The folder, which gets one inside it for each run."""
    grid: Maybe[Path] = None
    """A TOML file of settings."""
    preset: Maybe[PresetName] = None
    """The defaults of the other settings. Without it, tuned."""
    workers: Maybe[int] = None
    """The number of local processes. The default is one for each GPU, or else for each core."""
    batch: int = 1
    """How many seeds of one setting a process trains at once. A GPU is nearly idle with one."""
    scheduler: Maybe[str] = None
    """The address of a Dask scheduler, whose workers take the place of local processes."""
    timeout: float = 10
    """Seconds to wait for the scheduler's answer."""
    dry_run: FlagCreatePairsOff[Switch] = False
    """Only count the runs, and estimate their time."""
    json: FlagCreatePairsOff[Switch] = False
    """Print JSON in place of text."""
    axes: Annotated[_Axes, arg(name="")] = field(default_factory=_Axes)

    def run(self) -> int:
        import jax

        from frp_rl._files import default_preset
        from frp_rl._sweep.cost import core_seconds
        from frp_rl._sweep.results import MANIFEST, unfinished

        if self.scheduler == "":
            raise ValueError("--scheduler needs an address, such as tcp://host:8786")
        if self.scheduler and self.workers is not None:
            raise ValueError("--workers counts local processes, so it does not go with --scheduler")
        if self.workers is not None:
            count("--workers", self.workers, 1, 1024)
        settings = vars(self.axes) | {"preset": self.preset}
        flags = {name: value for name, value in settings.items() if value is not None}
        grids = [grid | flags for grid in (read_grids(self.grid) if self.grid else [{}])]
        configs = expand(grids, default_preset(self.out / MANIFEST))
        waiting = unfinished(self.out, configs, record=False)
        with jax.default_device("cpu"):  # this also refuses, before any run starts, settings that do not fit a task
            groups = [list(group.values()) for group in batches(waiting, count("--batch", self.batch))]
            seconds = sum(core_seconds(replace(group[0], seed=0), len(group)) for group in groups)
        done, hours = len(configs) - len(waiting), float(f"{seconds / 3600:.2g}")
        plan = f"{len(configs)} runs, {done} finished. The rest need roughly {hours:,g} hours of one CPU core"
        failed: dict[str, str] = {}
        if waiting and not self.dry_run:
            print(plan, file=sys.stderr)
            failed = self._execute(configs)
            done = len(configs) - len(failed)
        if self.json:
            estimate = {"core_seconds": round(seconds)} if self.dry_run else {}
            print_document("sweep", {"runs": len(configs), "finished": done, "failed": failed} | estimate)
        else:
            for name, error in failed.items():
                print(f"{name} failed: {error}")
            print(plan if self.dry_run else f"{done} of {len(configs)} runs are finished in {self.out}")
        return int(bool(failed))

    def _execute(self, configs: list[Config]) -> dict[str, str]:
        """Run those that are unfinished, and say why any failed."""
        from frp_rl._sweep import workers
        from frp_rl._sweep.results import unfinished

        processes = self.workers or workers.default_workers()
        timeout = single("--timeout", positive("--timeout", self.timeout))
        pool = workers.cluster_workers(self.scheduler, timeout) if self.scheduler else workers.local_workers(processes)
        failed: dict[str, str] = {}
        with pool as submit:
            waiting = unfinished(self.out, configs, record=True)
            start = time.monotonic()
            for number, (name, error) in enumerate(workers.execute(self.out, batches(waiting, self.batch), submit), 1):
                pace = (time.monotonic() - start) / max(number, min(processes * self.batch, len(waiting)))
                left = timedelta(seconds=round(pace * (len(waiting) - number)))
                outcome = f"FAILED: {error}" if error else "finished"
                print(f"{number}/{len(waiting)}, about {left} left. {name} {outcome}", file=sys.stderr)
                failed |= {name: error} if error else {}
        return failed


@dataclass(frozen=True)
class Report:
    """Print Table 1 for a sweep: test returns over seeds, beside chance and blind agents, and FRP minus RP.

    Example: frp-rl report runs/sweep --format markdown
    """

    sweep: Positional[Path]
    """A sweep's folder, or a summary of one."""
    format: Literal["text", "csv", "markdown", "latex"] = "text"
    """The kind of table."""
    compare: Literal["return", "mmer"] = "return"
    """What FRP minus RP is of: the final return, or the paper's best test."""
    summary: Maybe[Path] = None
    """Also save the results in this small .json file, from which reports and figures can be made."""
    json: FlagCreatePairsOff[Switch] = False
    """Print JSON in place of the table."""

    def run(self) -> int:
        from frp_rl._sweep.report import render, table
        from frp_rl._sweep.results import MANIFEST, is_summary, read_sweep, write_summary

        runs = read_sweep(self.sweep)
        missing = [name for name, run in runs.items() if run.result is None]
        if len(missing) == len(runs):
            raise ValueError(f"none of the {len(runs)} runs in {self.sweep} has finished; run the same sweep again")
        if self.summary:
            if self.summary.suffix != ".json" or self.summary.name in (MANIFEST, "config.json", "result.json"):
                raise ValueError(f"--summary needs a .json name that runs and sweeps do not use, got {self.summary}")
            if self.summary.exists() and not is_summary(self.summary):
                raise ValueError(f"{self.summary} exists and is not a summary; choose another name")
            write_summary(self.summary, runs)
        rows = table(runs.values(), self.compare)
        sighted = table([run for run in runs.values() if not run.config.blind], self.compare)
        if any(row["frp_minus_rp"] is None for row in sighted if row["ell"] > 1 and row["seeds"]):
            print("FRP minus RP needs runs at ell = 1 with the same seeds and other settings", file=sys.stderr)
        if any(row["uninformative"] for row in rows):
            print("An uninformative row is not shown to beat blind agents, which see no projection", file=sys.stderr)
        if missing:
            names = ", ".join(missing[:20]) + " and more, which --json lists" * (len(missing) > 20)
            print(f"{len(missing)} of {len(runs)} runs are missing; the same sweep resumes {names}", file=sys.stderr)
        if self.json:
            print_document("report", {"compare": self.compare, "missing": missing, "rows": rows})
        else:
            print(render(rows, self.format, self.compare))
        return 0
