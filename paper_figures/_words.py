"""The free group, and its words in random matrices."""

import numpy as np
from matplotlib.collections import LineCollection
from matplotlib.patches import Circle

import freeprob as fp
from freeprob._shared.checks import Array
from paper_figures._style import COLOURS, Drawn, compare, log_ticks, look, panels


def cayley_tree(seed: int) -> Drawn:
    """The Cayley tree of the free group on two generators, in the Poincaré disc."""
    radius, step = 6, 0.5**0.5
    shifts = {1: step, -1: -step, 2: 1j * step, -2: -1j * step}

    def moved(letters: tuple[int, ...], z: Array) -> Array:
        for shift in (shifts[letter] for letter in reversed(letters)):
            z = (z + shift) / (1 + np.conj(shift) * z)
        return z

    figure, (axes,) = panels("The Cayley tree of F₂ in the Poincaré disc", 1, height=6)
    points = {"1": [0.0, 0.0]}
    for word in fp.cayley_ball(2, radius)[1:]:
        *start, last = word.letters
        arc = moved(tuple(start), shifts[last] * np.linspace(0, 1, 24))  # the image of a geodesic is one
        points[str(word)] = [arc[-1].real, arc[-1].imag]
        lines = LineCollection([np.c_[arc.real, arc.imag]], color=COLOURS[abs(last) - 1], lw=3.2 * 0.62 ** len(word))
        axes.add_collection(lines)
    for name, (x, y) in points.items():
        if len(name) <= 2:
            axes.plot(x, y, "o", color="k", ms=7 - 2 * len(name))
            place = (1.08 * x / np.hypot(x, y), 1.08 * y / np.hypot(x, y)) if name[1:] else (x - 0.05, y + 0.05)
            axes.text(*place, name, ha="center", va="center", style="italic")
    axes.add_patch(Circle((0, 0), 1, fill=False, color="0.6", lw=0.6))
    axes.set(
        xlim=(-1.15, 1.15), ylim=(-1.15, 1.15), aspect=1, title="An edge joins g(0) to gx(0). A capital is an inverse"
    )
    axes.axis("off")
    return figure, {"radius": radius, "translation": step}, points


def projections(seed: int) -> Drawn:
    """Independent matrices (RP) beside words in shared generators (FRP)."""
    figure, both = panels("Eight projections, two ways", 2)
    numbers, leaves = {}, 8
    for axes, (name, n, ell) in zip(both, [("RP", 8, 1), ("FRP", 2, 3)], strict=True):
        for depth in range(1, ell + 1):
            for k, word in enumerate(words := fp.positive_words(n, depth)):
                below, above = (k + 0.5) * leaves / n**depth, (k // n + 0.5) * leaves / n ** (depth - 1)
                colour, style = (COLOURS[k % n], ["-", "--"][k % n]) if ell > 1 else ("0.4", "-")
                axes.plot([(depth - 1) / ell, depth / ell], [-above, -below], style, color=colour)
                label = "$" + "".join(f"U_{letter}" for letter in word.letters) + "$"
                box = {"boxstyle": "round", "fc": "white", "ec": "0.5"}
                axes.text(depth / ell, -below, label, ha="center", va="center", bbox=box, fontsize=9)
        axes.plot(0, -leaves / 2, "ko")
        axes.set(title=f"{name}: {n} Haar matrices, in words of length {ell}", xlim=(-0.1, 1.2), ylim=(-leaves, 0))
        axes.axis("off")
        numbers[name] = [word.letters for word in words]
    return figure, {"projections": leaves}, numbers


def orthonormality(seed: int) -> Drawn:
    """Inner products of words against d, with the exact values."""
    sizes, trials, pairs = np.array([2, 4, 8, 16, 32]), 20_000, [("ab", "ba"), ("ab", "BA"), ("a", "b")]
    words = [fp.Word(v).inverse() * fp.Word(w) for v, w in pairs]
    runs = [fp.simulate_expected_trace(words, d, trials=trials, seed=seed, progress=False) for d in sizes]
    figure, (left, right) = panels(f"Words in Haar orthogonal matrices become orthonormal ({trials:,} draws)", 2)
    numbers = []
    for k, (word, (v, w)) in enumerate(zip(words, pairs, strict=True)):
        mean, stderr = np.transpose([(run.mean[k], run.stderr[k]) for run in runs])
        exact, rms = [float(fp.expected_trace(word, d)) for d in sizes], np.hypot(mean, stderr * (trials - 1) ** 0.5)
        numbers.append(compare(left, k, f"⟨{v}, {w}⟩", sizes, exact, mean, stderr) | {"rms": rms})
        right.plot(sizes, rms, **look(k))
    right.plot(sizes, 1 / sizes, "--", color="k", lw=1, zorder=3, label="1/d")
    left.set(title="Exact (lines) and simulated (points)", ylabel="mean of Tr[λ(v)ᵀλ(w)]/d")
    right.set(title="Size in one draw", ylabel="root mean square", yscale="log")
    for axes in (left, right):
        log_ticks(axes, sizes, "d")
        axes.legend()
    return figure, {"sizes": sizes, "trials": trials}, numbers


FIGURES = cayley_tree, projections, orthonormality
