"""The flags that say which law a command works on."""

import inspect
import re
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated

import tyro

import freeprob as fp
from freeprob._cli.tables import read_matrix
from freeprob._shared.checks import count
from freeprob._shared.flags import Maybe

LAWS = {
    "arcsine": fp.Arcsine,
    "free-poisson": fp.FreePoisson,
    "fuss-catalan": fp.FussCatalan,
    "marchenko-pastur": fp.MarchenkoPastur,
    "point-mass": fp.PointMass,
    "semicircle": fp.Semicircle,
    "uniform": fp.Uniform,
    "wachter": fp.Wachter,
}


@dataclass(frozen=True)
class Spectrum:
    law: fp.Law
    source: str
    d: int | None = None  # known for a file
    p: int | None = None  # known for a data file


@dataclass(frozen=True)
class SpectrumFlags:
    law: Annotated[Maybe[tuple[str, ...]], tyro.conf.arg(metavar="NAME [PARAMETER ...]")] = None
    """A law by name: free-poisson RATE [JUMP], marchenko-pastur RATIO [SCALE], point-mass LOCATION,
    semicircle MEAN VARIANCE, uniform LOW HIGH, arcsine LOW HIGH, fuss-catalan ORDER or wachter A B."""
    data: Maybe[Path] = None
    """A .npy file or text table with a sample in each row. It is neither centred nor scaled."""
    eigenvalues: Maybe[Path] = None
    """A .npy file or text table with all d eigenvalues of XXᵀ, zeros included, in one row or column."""
    skip_rows: Maybe[int] = None
    """Lines to skip at the top of the file, where a header cannot be told from data."""
    skip_columns: Maybe[int] = None
    """Columns to skip at the left of the file, such as row numbers or labels."""

    def spectrum(self, default: fp.Law) -> Spectrum:
        if sum(given is not None for given in (self.law, self.data, self.eigenvalues)) > 1:
            raise ValueError("give only one of --law, --data and --eigenvalues")
        path = self.data or self.eigenvalues
        if path is None:
            law = default if self.law is None else _named_law(self.law)
            return Spectrum(law, repr(law))
        skips = {"--skip-rows": self.skip_rows, "--skip-columns": self.skip_columns}
        matrix = read_matrix(path, *(None if skip is None else count(flag, skip, 0) for flag, skip in skips.items()))
        rows, columns = matrix.shape
        if self.data:
            return Spectrum(fp.Discrete.from_data(matrix), f"{path.name} (p = {rows}, d = {columns})", columns, rows)
        if min(rows, columns) != 1:
            raise ValueError(
                f"{path} must hold one row or column of eigenvalues, got {rows}×{columns}; for samples, use --data"
            )
        return Spectrum(fp.Discrete(matrix.ravel()), f"{path.name} (d = {matrix.size})", matrix.size)


def _named_law(words: tuple[str, ...]) -> fp.Law:
    """Takes `free-poisson 0.5`, and Python's spelling `FreePoisson(0.5)` too."""
    text = " ".join(words)
    name, *parameters = (re.sub("[(),]", " ", text) if "(" in text else text).split() or [""]
    families = [law for key, law in LAWS.items() if name.lower().replace("_", "-") in (key, law.__name__.lower())]
    if not families:
        raise ValueError(f"--law must be one of {', '.join(LAWS)}, got {name!r}")
    signature = inspect.signature(families[0])
    try:
        values = signature.bind(*map(float, parameters)).args
    except (TypeError, ValueError):
        usage = " ".join(
            p.name.upper() if p.default is p.empty else f"[{p.name.upper()}]" for p in signature.parameters.values()
        )
        raise ValueError(f"--law {name} takes the numbers {usage}, got {' '.join(parameters) or 'none'}") from None
    return families[0](*values)
