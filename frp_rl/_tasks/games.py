"""Card games and board games."""

from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from frp_rl._tasks.task import Task

_SHIPS = (2, 3, 3, 4)  # their lengths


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


def battleship(side: int) -> Task:
    """Fire at square row·side + column, and see whether that is a new hit. A state is the ships and the shots."""
    afloat = sum(_SHIPS)
    placements = [_placements(side, length) for length in _SHIPS]

    def reset(key: Array) -> tuple[Any, Array]:
        ships = jnp.zeros(side**2, bool)
        for ship_key, options in zip(jax.random.split(key, len(_SHIPS)), placements, strict=True):
            clear = ~jnp.any(ships & options, axis=1)
            ships |= jnp.asarray(options)[jax.random.categorical(ship_key, jnp.where(clear, 0.0, -jnp.inf))]
        return (ships, jnp.zeros(side**2, bool)), jax.nn.one_hot(0, 2)

    def step(state: tuple[Array, Array], action: Array, _: Array) -> tuple[Any, ...]:
        ships, shots = state
        hit = ships[action] & ~shots[action]
        shots = shots.at[action].set(True)
        reward = jnp.where(hit, 1 / afloat, -1 / (side**2 - afloat))
        return (ships, shots), jax.nn.one_hot(hit.astype(int), 2), reward, jnp.all(shots | ~ships)

    return Task(reset, step, side**2, side**2, reward_unit=1 / afloat)


def _placements(side: int, length: int) -> np.ndarray:
    """A row for each way to lay a ship, with the squares that it covers."""
    offsets = np.arange(side) - np.arange(side - length + 1)[:, None]
    stretches = (offsets >= 0) & (offsets < length)
    lines = np.eye(side, dtype=bool)
    return np.concatenate([np.kron(lines, stretches), np.kron(stretches, lines)])


def concentration(decks: int, faces: int) -> Task:
    """Turn a card, and then one to match it. An observation has each card's face, or its back, one-hot.

    A state is the faces, the cards that are matched, and the first card of the pair under way, or −1.
    """
    size = 52 * decks
    places = np.arange(size, dtype=np.int32)
    steps = 2 * size

    def seen(cards: Array, face_up: Array) -> Array:
        return jax.nn.one_hot(jnp.where(face_up, cards, faces), faces + 1).ravel()

    def reset(key: Array) -> tuple[Any, Array]:
        cards = jax.random.permutation(key, size) % faces
        matched = jnp.zeros(size, bool)
        return (cards, matched, jnp.array(-1, int)), seen(cards, matched)

    def step(state: tuple[Array, Array, Array], action: Array, _: Array) -> tuple[Any, ...]:
        cards, matched, first = state
        second = first >= 0
        face_up = matched | (places == first) | (places == action)
        wasted = matched[action]
        pair = second & ~wasted & (action != first) & (cards[action] == cards[first])
        reward = jnp.where(pair, 2 / size, -jnp.where(second, 2, wasted) / steps)
        matched = jnp.where(pair, face_up, matched)
        waiting = jnp.where(second | wasted, -1, action).astype(first.dtype)
        return (cards, matched, waiting), seen(cards, face_up), reward, matched.all()

    return Task(reset, step, size, steps, reward_unit=2 / size)
