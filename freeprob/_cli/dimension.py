"""The commands on the effective dimension: predict, simulate and verify."""

import sys
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Literal

import numpy as np

import freeprob as fp
from freeprob._cli.models import model_flag
from freeprob._cli.spectrum import Spectrum, SpectrumFlags
from freeprob._cli.verdicts import RandomFlags, VerdictFlags, print_verdict
from freeprob._shared.checks import Array, count, positive, whole
from freeprob._shared.flags import Counts, Maybe, Numbers, Size, Switch
from freeprob._shared.output import checked_plot, print_json
from freeprob._shared.table import format_table
from freeprob.ensembles import _Name
from freeprob.models._effective_dimension import checked
from freeprob.models._finite_size import mean_at_size

ModelName = model_flag()
PAPER_N, PAPER_ELL = (256, 16, 4, 2), (1, 2, 4, 8)
PAPER_GAMMA = tuple(np.geomspace(1e-4, 1e-1, 10).tolist())


@dataclass(frozen=True)
class _Dimension(SpectrumFlags):
    n: Counts = ()
    """Numbers of generators, paired in order with --ell. Without either, the paper's grid: 256 16 4 2."""
    ell: Counts = ()
    """Word lengths. The paper's grid has 1 2 4 8, and 0 leaves the data without projection."""
    gamma: Numbers = ()
    """Ridges. The default is the paper's ten, from 1e-4 to 1e-1."""
    share: Numbers = ()
    """Wanted values of the limit d_eff/d, in place of --gamma. Each row then has the ridge that gives one."""
    ensemble: _Name = "orthogonal"
    """The law of the generators."""
    c: Maybe[float] = None
    """p/d, to report d_eff/p as well. A data file has its own."""
    json: Switch = False
    """Print JSON in place of the table."""
    plot: Maybe[Path] = None
    """Save a figure to this file: .png, .pdf or .svg."""

    def setting(self) -> tuple[Spectrum, dict[str, Any], float | None]:
        """The law, the grid of n, ell and gamma, and p/d if it is known."""
        checked_plot(self.plot)
        if bool(self.n) != bool(self.ell):
            raise ValueError("give both --n and --ell, or neither for the paper's grid")
        n = whole("n", self.n or PAPER_N)
        ell = whole("ell", self.ell or PAPER_ELL, 0)
        if n.size != ell.size and min(n.size, ell.size) > 1:
            raise ValueError(f"--n and --ell are paired, so give as many of each, or one; got {n.size} and {ell.size}")
        if self.share and self.gamma:
            raise ValueError("give --gamma or --share, not both: each fixes the other")
        gamma = positive("gamma", self.gamma or PAPER_GAMMA)
        if self.data and self.c is not None:
            raise ValueError("--c is p/d, which the data file already fixes")
        spectrum = self.spectrum(fp.FreePoisson(1))
        if self.share:
            gamma = fp.models.ridge_for_dimension(
                spectrum.law, n[:, None], ell[:, None], self.share, ensemble=self.ensemble
            )
        grid = np.broadcast_arrays(n[:, None], ell[:, None], gamma)
        c = spectrum.p / spectrum.d if spectrum.p and spectrum.d else self.c
        if c is not None:
            fp.effective_dimension(spectrum.law, 1, 1, 1, c=c)  # refuses an impossible c
        return spectrum, dict(zip(("n", "ell", "gamma"), (a.ravel() for a in grid), strict=True)), c

    def at_size(self, spectrum: Spectrum, grid: dict[str, Array], d: int) -> Array:
        """The mean of d_eff/d at a size. Where that is not known it is None, and standard error says why."""
        kernel = checked(spectrum.law, **grid, c=1, ensemble=self.ensemble)
        values, reason = mean_at_size(kernel, d)
        if reason:
            print(
                f"finite_size is left out in {np.isnan(values).sum()} of {values.size} rows: {reason}", file=sys.stderr
            )
        return np.where(np.isnan(values), None, values)  # type: ignore[call-overload]

    def report(self, title: str, fields: dict[str, Any], columns: dict[str, Any]) -> None:
        if self.json:
            print_json(type(self).__name__.lower(), fields, columns)
        else:
            print(title, format_table(columns, rough=("stderr",)), sep="\n")

    def draw(self, title: str, grid: dict[str, Array], *values: Any, finite: Any = None) -> None:
        if self.plot:
            from freeprob._plots.verdict import plot_comparison

            plot_comparison(title, "d_eff/d", self.plot, grid, *values, finite=finite)


def _units(share: Array, spectrum: Spectrum, c: float | None) -> dict[str, Array]:
    """d_eff itself where d is known, its share of d, and its share of p where that is known."""
    units = {"d_eff": share * spectrum.d} if spectrum.d else {}
    return units | {"d_eff/d": share} | ({} if c is None else {"d_eff/p": share / c})


def _fields(spectrum: Spectrum, c: float | None) -> dict[str, Any]:
    return {"source": spectrum.source, "d": spectrum.d, "p": spectrum.p, "c": c} | spectrum.fields()


@dataclass(frozen=True)
class Predict(_Dimension):
    """Predict a kernel's effective dimension under free random projection (Theorem 5.1).

    The law or file gives the law of XXᵀ, by default free-poisson 1.

    Example: freeprob predict --law marchenko-pastur 0.5 --n 2 --ell 8 --gamma 0.01 0.1
    """

    d: Size = None
    """A size, for the mean of d_eff/d at that size beside the limit, as finite_size. A file has its own."""

    def run(self) -> int:
        spectrum, grid, c = self.setting()
        share = fp.effective_dimension(spectrum.law, **grid, ensemble=self.ensemble)
        kappa = fp.effective_ridge(spectrum.law, **grid, ensemble=self.ensemble)
        columns = grid | _units(share, spectrum, c) | {"kappa": kappa}
        fields = _fields(spectrum, c) | {"ensemble": self.ensemble}
        title = f"Prediction for {spectrum.source}"
        d = spectrum.d if self.d is None else count("d", self.d)
        legend = ""
        if d:
            columns["finite_size"] = self.at_size(spectrum, grid, d)
            fields["size"] = d
            legend = f" (finite_size is d_eff/d at d = {d})"
        self.report(title + legend + spectrum.account(), fields, columns)
        self.draw(title + (f", at d = {d}" if self.d else ""), grid, share, finite=columns.get("finite_size"))
        return 0


@dataclass(frozen=True)
class Simulate(RandomFlags, _Dimension):
    """Simulate the effective dimension on matrices of one size, beside its predicted limit.

    The law or file gives the law of XXᵀ, by default free-poisson 1.

    Example: freeprob simulate --n 4 --ell 4 --d 128 --trials 64 --plot simulation.png
    """

    d: Size = None
    """The size of the matrices. The default is the file's own, or 64."""
    trials: int = 128
    """The number of independent draws."""
    precision: Literal["float64", "float32"] = "float64"
    """float32 is refused where it cannot resolve gamma."""

    def run(self) -> int:
        spectrum, grid, c = self.setting()
        d = (spectrum.d or 64) if self.d is None else count("d", self.d)
        settings: dict[str, Any] = {"trials": self.trials, "precision": self.precision}
        estimate = fp.simulate_effective_dimension(
            spectrum.law, **grid, d=d, ensemble=self.ensemble, **settings, **self.settings()
        )
        limit = fp.effective_dimension(spectrum.law, **grid, ensemble=self.ensemble)
        columns = grid | _units(estimate.mean, spectrum, c) | {"stderr": estimate.stderr, "prediction": limit}
        title = f"Simulation for {spectrum.source}: {self.trials} trials at d = {d}"
        fields = _fields(spectrum, c) | settings | {"size": d, "seed": self.seed, "ensemble": self.ensemble}
        self.report(f"{title} (stderr and prediction are of d_eff/d){spectrum.account()}", fields, columns)
        self.draw(title, grid, limit, estimate.mean, estimate.stderr)
        return 0


@dataclass(frozen=True)
class Verify(VerdictFlags, _Dimension):
    """Test the prediction against simulations extrapolated to infinite size. A failure exits with status 1.

    The law or file gives the law of XXᵀ, by default free-poisson 1.

    Example: freeprob verify --data digits.csv --n 2 --ell 8 --gamma 0.01
    """

    model: ModelName = "frp"  # type: ignore[valid-type]
    """What to test. The others have flags of their own: see freeprob verify --model attention --help."""
    prediction: Numbers = ()
    """Rival values to test, one for each row: of d_eff/d, or of d_eff/p if --c is given."""

    def run(self) -> int:
        spectrum, grid, c = self.setting()
        if self.prediction and len(self.prediction) != grid["n"].size:
            raise ValueError(
                f"--prediction needs one value for each of {grid['n'].size} rows, got {len(self.prediction)}"
            )
        divisor = self.c or 1
        if self.prediction and max(self.prediction) > max(1, 1 / divisor):
            raise ValueError(f"--prediction is a share of d, or of p with --c, not a count; got {max(self.prediction)}")
        model = fp.models.effective_dimension(spectrum.law, **grid, c=divisor, ensemble=self.ensemble)
        name = f"{model.name.partition(' for ')[0]} for {spectrum.source}"
        verdict = self.verdict_on(replace(model, prediction=self.prediction or model.prediction, name=name))
        claimed = grid | _units(verdict.prediction * divisor, spectrum, c)
        if self.json:
            print_verdict(verdict, _fields(spectrum, c) | {"seed": self.seed, "ensemble": self.ensemble}, claimed)
        else:
            if spectrum.d:
                print(f"Prediction for {spectrum.source}{spectrum.account()}\n{format_table(claimed)}\n")
            print(verdict)
        if self.plot:
            verdict.plot(self.plot)
        return 0 if verdict.passed else 1
