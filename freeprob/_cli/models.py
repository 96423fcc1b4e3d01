"""`freeprob verify --model NAME`, for every function in `freeprob.models` that returns a `Model`.

Its parameters become the flags, its docstring the help, and its file's `EXAMPLE` supplies the missing defaults.
"""

import inspect
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, make_dataclass
from functools import partial
from pathlib import Path
from typing import Annotated, Any, ClassVar, Literal, get_args, get_origin

import numpy as np
from numpy.typing import ArrayLike
from tyro.conf import arg

import freeprob as fp
from freeprob._cli.spectrum import InputFlags, Spectrum, SpectrumFlags
from freeprob._cli.verdicts import VerdictFlags, print_verdict
from freeprob._measures.convert import CovarianceLike, LawLike, RowsOrLaw
from freeprob._shared.flags import Counts, Maybe, Numbers, Switch
from freeprob._shared.output import checked_plot

Build = Callable[..., fp.Model]
_LAWS = (LawLike, CovarianceLike)
_signature = partial(inspect.signature, eval_str=True)


def built_in_models() -> dict[str, Build]:
    functions = {name.replace("_", "-"): getattr(fp.models, name) for name in vars(fp.models)["__all__"]}
    return {name: build for name, build in functions.items() if _signature(build).return_annotation is fp.Model}


def example_of(build: Build) -> dict[str, Any]:
    return build.__globals__["EXAMPLE"]


def model_flag() -> Any:
    """The type of --model. "frp" is the released name of Theorem 5.1."""
    return Literal[("frp", *built_in_models())]


@dataclass(frozen=True)
class _VerifyModel(VerdictFlags):
    build: ClassVar[Build]
    model: str = ""
    json: Switch = False
    """Print JSON in place of the table."""
    plot: Maybe[Path] = None
    """Save a figure to this file: .png, .pdf or .svg."""

    def run(self) -> int:
        checked_plot(self.plot)
        arguments, spectrum = self._arguments()
        verdict = self.verdict_on(type(self).build(**arguments))
        if self.json:
            fields = {"model": self.model, "seed": self.seed} | (spectrum.fields() if spectrum else {})
            print_verdict(verdict, fields, dict(verdict.parameters))
        else:
            if spectrum and spectrum.reading:
                print(spectrum.source + spectrum.account())
            print(verdict)
        if self.plot:
            verdict.plot(self.plot)
        return 0 if verdict.passed else 1

    def _arguments(self) -> tuple[dict[str, Any], Spectrum | None]:
        """Each flag with several values gets an axis of its own, so that all combinations are tested."""
        build = type(self).build
        arguments: dict[str, Any] = {}
        spectrum = None
        axes = 0
        for name, parameter in _signature(build).parameters.items():
            if parameter.annotation in _LAWS:
                assert isinstance(self, SpectrumFlags)
                spectrum = self.spectrum(example_of(build)[name])
                samples = spectrum.p if parameter.annotation == CovarianceLike else None
                arguments[name] = spectrum.law / (samples or 1)
            elif parameter.annotation == RowsOrLaw:
                assert isinstance(self, InputFlags)
                spectrum = self.spectrum(example_of(build)[name])
                arguments[name] = self.inputs(spectrum)
            elif spectrum and name == "n" and isinstance(self, InputFlags) and getattr(self, name) is None:
                arguments[name] = spectrum.p or spectrum.d or example_of(build)[name]
            elif parameter.annotation == ArrayLike:
                if not getattr(self, name):
                    raise ValueError(f"--{name.replace('_', '-')} needs at least one value")
                arguments[name] = np.reshape(getattr(self, name), (-1, *[1] * axes))
                axes += 1
            else:
                arguments[name] = getattr(self, name)
        return arguments, spectrum


def command_for(name: str) -> type:
    build = built_in_models()[name]
    about = inspect.getdoc(build) or ""
    helps = dict(re.findall(r"^    (\w+): (.*(?:\n {8}.*)*)", about, re.MULTILINE))
    flags: list[Any] = [("model", Annotated[model_flag(), arg(help="The prediction to test.")], field(default=name))]
    bases: tuple[type, ...] = (_VerifyModel,)
    summary = about.partition("\n\n")[0]
    for parameter in _signature(build).parameters.values():
        default = example_of(build).get(parameter.name, parameter.default)
        if parameter.annotation in _LAWS:
            bases = (SpectrumFlags, _VerifyModel)
            summary += f" The law or file gives its {parameter.name}, by default {default!r}."
        elif parameter.annotation == RowsOrLaw:
            bases = (InputFlags, _VerifyModel)
            summary += f" --data gives real inputs. A law is that of their Gram matrix, by default {default!r}."
        elif InputFlags in bases and parameter.name == "n":
            flags.append(
                _flag(parameter, None, f"The number of inputs. A file counts its own, and a law has {default}.")
            )
        else:
            flags.append(_flag(parameter, default, " ".join(helps.get(parameter.name, "").split())))
    namespace = {"build": build, "__doc__": f"{summary}\n\nExample: freeprob verify --model {name} --plot verdict.png"}
    return make_dataclass("Verify", flags, bases=bases, namespace=namespace, frozen=True)


def _flag(parameter: inspect.Parameter, default: Any, text: str) -> tuple[str, Any, Any]:
    kind = parameter.annotation
    hint: dict[str, Any] = {"help_behavior_hint": ""} if default is None else {}
    if kind in (ArrayLike, Sequence[int]):
        kind = Numbers if kind == ArrayLike else Counts
        default = tuple(np.ravel(default).tolist())
        text += f" The default is {' '.join(f'{value:g}' for value in default)}."
    elif names := [option for option in get_args(kind) if get_origin(option) is Literal]:
        kind = names[0]  # a command line can give a name, but not a function
    return parameter.name, Annotated[kind, arg(help=text, **hint)], field(default=default)
