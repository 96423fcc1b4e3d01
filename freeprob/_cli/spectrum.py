"""The flags that say which law a command works on."""

import inspect
import re
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any

import numpy as np
import tyro

import freeprob as fp
from freeprob._cli.files.flags import FileFlags, Reading
from freeprob._measures.rounding import NEGATIVE_ERRORS
from freeprob._shared.checks import Array
from freeprob._shared.flags import Maybe, Switch
from freeprob._shared.roots import EPS

_SINGLE_DIGITS = 9  # which tell any two float32 numbers apart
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
    reading: Reading | None = None

    def account(self) -> str:
        """What was read, to end a title."""
        return f"; {self.reading.summary()}" if self.reading else ""

    def fields(self) -> dict[str, Any]:
        return {"input": self.reading.fields()} if self.reading else {}


@dataclass(frozen=True)
class SpectrumFlags(FileFlags):
    law: Annotated[Maybe[tuple[str, ...]], tyro.conf.arg(metavar="NAME [PARAMETER ...]")] = None
    """A law by name: free-poisson RATE [JUMP], marchenko-pastur RATIO [SCALE], point-mass LOCATION,
    semicircle MEAN VARIANCE, uniform LOW HIGH, arcsine LOW HIGH, fuss-catalan ORDER or wachter A B."""
    data: Maybe[Path] = None
    """A file with a sample in each row, which is neither centred nor scaled: a text table, perhaps as .gz or - for
    standard input, or .npy, .npz, .mat, .mtx, .parquet or .safetensors."""
    eigenvalues: Maybe[Path] = None
    """Such a file with all d eigenvalues of XXᵀ, zeros included, in one row or column."""

    def spectrum(self, default: fp.Law) -> Spectrum:
        if sum(given is not None for given in (self.law, self.data, self.eigenvalues)) > 1:
            raise ValueError("give only one of --law, --data and --eigenvalues")
        path = self.data or self.eigenvalues
        if path is None:
            if self.array or self.columns:
                raise ValueError("--array and --columns need a file, from --data or --eigenvalues")
            law = default if self.law is None else _named_law(self.law)
            return Spectrum(law, repr(law))
        reading = self.read_real(path)
        matrix = reading.table.matrix
        p, d = matrix.shape
        if self.data:
            return Spectrum(fp.Discrete.from_data(matrix), f"{reading.name()} (p = {p}, d = {d})", d, p, reading)
        if min(p, d) != 1:
            raise ValueError(
                f"{path} must hold one row or column of eigenvalues, got {p}×{d}; for samples, use --data, and for "
                "one of its columns, --columns only K"
            )
        values = _in_their_precision(matrix.ravel()) if reading.is_text() else matrix.ravel()
        return Spectrum(fp.Discrete(values), f"{reading.name()} (d = {values.size})", values.size, reading=reading)


@dataclass(frozen=True)
class InputFlags(SpectrumFlags):
    """For a network, which takes the rows of a data file, and not their spectrum."""

    data: Maybe[Path] = None
    """A file with an input in each row, which is scaled to length 1: a text table, perhaps as .gz or - for standard
    input, or .npy, .npz, .mat, .mtx, .parquet or .safetensors."""
    eigenvalues: Maybe[Path] = None
    """Such a file with all eigenvalues of the inputs' Gram matrix, whose mean is 1, in one row or column."""
    centre: Switch = False
    """Subtract each column's mean from the data first."""

    def spectrum(self, default: fp.Law) -> Spectrum:
        if self.centre and not self.data:
            raise ValueError("--centre needs a file, from --data")
        if not self.data or self.law or self.eigenvalues:
            return super().spectrum(default)
        reading = self.read_real(self.data)
        return Spectrum(default, reading.name(), p=len(reading.table.matrix), reading=reading)

    def inputs(self, spectrum: Spectrum) -> Any:
        if not (self.data and spectrum.reading):
            return spectrum.law
        rows = spectrum.reading.table.matrix
        return rows - rows.mean(axis=0, dtype=float) if self.centre else rows


def _in_their_precision(values: Array) -> Array:
    """Text has no type. Values too negative for float64's rounding were float32, if their digits say so."""
    if -values.min() <= NEGATIVE_ERRORS * EPS * values.max() or not 1e-30 < values.max() < 1e30:
        return values
    single = values.clip(-1e38).astype(np.float32)
    short = np.char.mod(f"%.{_SINGLE_DIGITS}g", values).astype(float) == values
    return single if np.all(short | np.isclose(single, values, rtol=1e-9, atol=0)) else values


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
