"""The two experiments: what is learnt behind the maps, and how it is tested."""

from collections.abc import Callable
from itertools import pairwise
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from frp_rl._maps import tiling

SIGMA = 2**0.5
WORDS = 256


class Experiment(NamedTuple):
    name: str
    title: str
    measure: str
    chance: float
    length: int  # of an observation
    steps: int  # of Adam, in each of the release's 228 updates
    learning_rate: float
    weights: Callable[[Array, int], Any]  # (key, d)
    loss: Callable[[Any, Array, Array], Array]  # (weights, maps, key)
    test: Callable[[Any, Array], Array]  # (weights, key), after the last update
    running_test: Callable[[Any], Array] | None  # after every update, for the paper's maximum
    control: str
    planted: Callable[[np.ndarray], np.ndarray]  # the control's maps, from RP's


def _matrices(key: Array, shapes: list[tuple[int, int]], gains: list[float]) -> list[Array]:
    keys = jax.random.split(key, len(shapes))
    return [
        gain / shape[0] ** 0.5 * jax.random.normal(k, shape) for k, shape, gain in zip(keys, shapes, gains, strict=True)
    ]


# Higher Lower as a bandit: the policy sees the card on show, and nothing else.

_RANKS, _CARDS, _TRIALS = 13, 52, 16
_BATCH = 128
# For each rank: of the other 51 cards, those that are higher less those that are lower. Each pays 1/52, at 51 steps.
_PAYOFFS = _TRIALS / _CARDS * 4 * (_RANKS - 1 - 2 * np.arange(_RANKS, dtype=np.float32))


def _policy_weights(key: Array, d: int) -> Any:
    widths = [d, 128, 64, 1]
    matrices = _matrices(key, list(pairwise(widths)), gains=[2**0.5, 2**0.5, 0.01])
    return [(matrix, jnp.zeros(matrix.shape[1])) for matrix in matrices]


def _expected_return(layers: Any, seen: Array, ranks: Array) -> Array:
    for matrix, bias in layers[:-1]:
        seen = jax.nn.leaky_relu(seen @ matrix + bias)
    logit = (seen @ layers[-1][0] + layers[-1][1])[:, 0]
    higher_less_lower = jnp.tanh(logit / 2)  # the two actions' probabilities
    return jnp.mean(higher_less_lower * jnp.asarray(_PAYOFFS)[ranks])


def _policy_loss(layers: Any, maps: Array, key: Array) -> Array:
    words, ranks = jnp.divmod(jax.random.randint(key, (_BATCH,), 0, len(maps) * _RANKS), _RANKS)
    return -_expected_return(layers, SIGMA * maps[words, ranks], ranks)


def _tiled(d: int) -> np.ndarray:
    return tiling(d, _RANKS, d // _RANKS).T.astype(np.float32)


def _tiled_return(layers: Any) -> Array:
    return _expected_return(layers, jnp.asarray(_tiled(len(layers[0][0]))), jnp.arange(_RANKS))


BANDIT = Experiment(
    name="higher-lower",
    title="Higher Lower as a bandit",
    measure="return of 16 trials under the tiling map",
    chance=0.0,
    length=_RANKS,
    steps=4,
    learning_rate=1e-3,
    weights=_policy_weights,
    loss=_policy_loss,
    test=lambda layers, _: _tiled_return(layers),
    running_test=_tiled_return,
    control="one word is the test map",
    planted=lambda maps: np.concatenate([_tiled(maps.shape[-1])[None], maps[1:]]),
)

# The supervised probe: a token is x ~ N(0, I₄), its label is the sign of x₁, and a sequence shares one map.

_FEATURES, _TOKENS = 4, 8
_SEQUENCES, _TEST_SEQUENCES = 16, 4096
_WIDTH, _KEY_WIDTH = 64, 16


def _attention_weights(key: Array, d: int) -> Any:
    return _matrices(key, [(d, _WIDTH), (_WIDTH, _KEY_WIDTH), (_WIDTH, 1)], gains=[2**0.5, 1, 0.01])


def _margins(weights: Any, maps: Array, key: Array) -> Array:
    """Each token's logit times its label. The logit attends to the earlier labels, and also reads the token itself."""
    encoder, attention, direct = weights
    x = jax.random.normal(key, (len(maps), _TOKENS, _FEATURES))
    labels = jnp.where(x[..., 0] > 0, 1.0, -1.0)
    encoded = SIGMA * maps.reshape(-1, maps.shape[-1]) @ encoder  # before x, which has more rows
    hidden = jax.nn.leaky_relu(x @ encoded.reshape(len(maps), _FEATURES, _WIDTH)).reshape(-1, _WIDTH)
    keys = (hidden @ attention).reshape(len(maps), _TOKENS, _KEY_WIDTH)
    attended = jnp.sum(jnp.tril(keys @ keys.mT, -1) * labels[:, None], axis=-1)
    return labels * (attended + (hidden @ direct).reshape(labels.shape))


def _label_loss(weights: Any, maps: Array, key: Array) -> Array:
    word_key, token_key = jax.random.split(key)
    words = jax.random.randint(word_key, (_SEQUENCES,), 0, len(maps))
    return jax.nn.softplus(-_margins(weights, maps[words], token_key)).mean()


def _unseen_accuracy(weights: Any, key: Array) -> Array:
    map_key, token_key = jax.random.split(key)
    rows: list[Array] = []
    for row in jax.random.normal(map_key, (_FEATURES, _TEST_SEQUENCES, len(weights[0]))):  # Gram and Schmidt
        row -= sum(earlier * jnp.sum(earlier * row, axis=1, keepdims=True) for earlier in rows)
        rows.append(row / jnp.linalg.norm(row, axis=1, keepdims=True))
    return 100 * jnp.mean(_margins(weights, jnp.stack(rows, axis=1), token_key) > 0)


SUPERVISED = Experiment(
    name="supervised",
    title="The supervised in-context probe",
    measure="accuracy in % under unseen Haar maps",
    chance=50.0,
    length=_FEATURES,
    steps=4,
    learning_rate=3e-3,
    weights=_attention_weights,
    loss=_label_loss,
    test=_unseen_accuracy,
    running_test=None,
    control="half of the words",
    planted=lambda maps: np.concatenate([maps[: WORDS // 2]] * 2),
)
