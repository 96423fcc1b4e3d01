"""Products of a trained network's weight matrices, beside their prediction: python benchmarks/weights.py [PICTURE]

The network is all-MiniLM-L6-v2 of Sentence Transformers (Apache 2.0). This script needs huggingface_hub and
safetensors, and downloads 90 MB once.
"""

import sys
import time
from collections.abc import Iterator

import numpy as np
from common import describe_machine, header, row
from huggingface_hub import hf_hub_download
from matplotlib.figure import Figure
from safetensors.numpy import load_file
from scipy.stats import ks_1samp, ortho_group

import freeprob as fp
from freeprob.algebra import rotated

MODEL = "sentence-transformers/all-MiniLM-L6-v2"
LAYERS = 6
MOST_DISTANCE = 0.03
PICTURED = "feed-forward", 0


def pairs_of(weights: dict[str, np.ndarray], layer: int) -> dict[str, tuple[np.ndarray, np.ndarray]]:
    """Neighbouring matrices, as if nothing stood between them."""

    def matrix(name: str) -> np.ndarray:
        return weights[f"encoder.layer.{layer}.{name}.weight"].astype(float)

    return {
        "feed-forward": (matrix("output.dense"), matrix("intermediate.dense")),
        "output and value": (matrix("attention.output.dense"), matrix("attention.self.value")),
        "query and key": (matrix("attention.self.query").T, matrix("attention.self.key")),
    }


def draw(law: fp.Law, turned: np.ndarray, real: np.ndarray, path: str) -> None:
    figure = Figure((10, 3.8), layout="constrained")
    bulk, tail = figure.subplots(1, 2)
    ranks = np.arange(1, real.size + 1)
    levels = 1 - (ranks - 0.5) / real.size
    curves = {"prediction": (law.ppf(levels), "k-"), "after a random turn": (turned, "."), "as trained": (real, ".")}
    for label, (values, style) in reversed(curves.items()):
        bulk.plot(values, levels, style, label=label, linewidth=1)
        tail.loglog(ranks, values, style, linewidth=1)
    bulk.set(title="the bulk", xlabel="singular value", ylabel="share below", xlim=(0, law.ppf(0.98)))
    tail.set(title="the largest values", xlabel="rank", ylabel="singular value", ylim=(law.ppf(0.5), None))
    bulk.legend(frameon=False)
    figure.savefig(path)


def compared(weights: dict[str, np.ndarray], kind: str, picture: str | None) -> Iterator[tuple[float, ...]]:
    rng = np.random.default_rng(0)
    for layer in range(LAYERS):
        left, right = pairs_of(weights, layer)[kind]
        start = time.perf_counter()
        law = (rotated(left) @ rotated(right)).singular_values()
        edge = law.support()[1]
        spent = time.perf_counter() - start
        turned = np.linalg.svdvals(left @ ortho_group.rvs(len(right), random_state=rng) @ right)
        real = np.linalg.svdvals(left @ right)
        if picture and (kind, layer) == PICTURED:
            draw(law, turned, real, picture)
        distances = [ks_1samp(values, law.cdf).statistic for values in (turned, real)]
        yield *distances, turned[0] / edge, real[0] / edge, spent


if __name__ == "__main__":
    describe_machine()
    weights = load_file(hf_hub_download(MODEL, "model.safetensors"))
    header("pair", "distance, turned", "as trained", "largest value ÷ edge, turned", "as trained", "s")
    worst = 0.0
    for kind in pairs_of(weights, 0):
        columns = np.transpose(list(compared(weights, kind, picture=next(iter(sys.argv[1:]), None))))
        row(kind, *(f"{column.min():#.2g} to {column.max():#.2g}" for column in columns))
        worst = max(worst, columns[0].max())
    sys.exit(int(worst > MOST_DISTANCE))
