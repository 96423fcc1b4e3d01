"""Card games and Mine Sweeper."""

from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from frp_rl._tasks.task import Task


def _card_game(decks: int, faces: int, actions: int, unit: float, score: Callable[..., Array]) -> Task:
    """Cards are shown one at a time. A state is their faces in order, and the place of the one on show."""

    def reset(key: Array) -> tuple[Any, Array]:
        cards = jax.random.permutation(key, 52 * decks) % faces
        return (cards, jnp.zeros((), int)), jax.nn.one_hot(cards[0], faces)

    def step(state: tuple[Array, Array], action: Array, _: Array) -> tuple[Any, ...]:
        cards, now = state
        reward = unit * score(cards, now, action)
        return (cards, now + 1), jax.nn.one_hot(cards[now + 1], faces), reward, now + 2 == cards.size

    return Task(reset, step, actions, 52 * decks - 1, reward_unit=unit)


def higher_lower(decks: int) -> Task:
    """Say whether the next rank is higher (0) or lower (1). A tie scores nothing."""

    def score(cards: Array, now: Array, action: Array) -> Array:
        return jnp.sign(cards[now + 1] - cards[now]) * (1 - 2 * action)

    return _card_game(decks, 13, 2, 1 / (52 * decks), score)


def repeat_first(decks: int) -> Task:
    """Name the first card's suit at every step."""
    return _card_game(decks, 4, 4, 1 / (52 * decks - 1), lambda cards, _, action: 2 * (action == cards[0]) - 1)


def repeat_previous(decks: int, back: int) -> Task:
    """Name the suit of the `back`-th latest card, where the one on show is the latest."""

    def score(cards: Array, now: Array, action: Array) -> Array:
        return (now + 1 >= back) * (2 * (action == cards[now + 1 - back]) - 1)

    return _card_game(decks, 4, 4, 1 / (52 * decks - back), score)


def minesweeper(side: int, mines: int) -> Task:
    """Open square row·side + column, and see the mines around it. A state is the mines and the opened squares."""
    clear, counts, places = side**2 - mines, min(mines + 1, 10), np.indices((side, side)).reshape(2, -1)
    around = np.abs(places[:, None] - places[:, :, None]).max(axis=0) <= 1

    def reset(key: Array) -> tuple[Any, Array]:
        return (jax.random.permutation(key, side**2) < mines, jnp.zeros(side**2, bool)), jax.nn.one_hot(0, counts)

    def step(state: tuple[Array, Array], action: Array, _: Array) -> tuple[Any, ...]:
        mined, opened = state
        reward = jnp.where(mined[action], -0.5 - 1 / clear, jnp.where(opened[action], -0.5 / (clear - 2), 1 / clear))
        opened, nearby = opened.at[action].set(True), jnp.sum(mined & jnp.asarray(around)[action])
        return (mined, opened), jax.nn.one_hot(nearby, counts), reward, mined[action] | (mined | opened).all()

    return Task(reset, step, side**2, clear, reward_unit=0.25)
