"""Labyrinths: a square of rooms, at the odd rows and columns of a grid, with walls or doors between them."""

from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from frp_rl._tasks.task import Task

FREE, WALL, START, GOAL = range(4)
_KINDS = 5  # of a square in POPGym's observations, although the last never shows, and of a previous move
_MOVES = ((0, -1), (0, 1), (-1, 0), (1, 0))  # left, right, up and down
_STEP_COST = 1 / 1024
_MAX_STEPS = 1023


class Maze(NamedTuple):
    grid: Array
    place: Array  # a row and a column
    explored: Array


def escape(rooms: int) -> Task:
    """Find the exit, in the wall opposite the entrance."""

    def score(before: Maze, after: Maze) -> tuple[Array, Array]:
        escaped = after.grid[*after.place] == GOAL
        return escaped - _STEP_COST, escaped

    return _labyrinth(rooms, GOAL, score, reward_unit=1.0)


def explore(rooms: int) -> Task:
    """Visit every square. There is no exit."""
    unit = 1 / (2 * rooms**2 - 1)  # the rooms, and the doors of a tree that joins them

    def score(before: Maze, after: Maze) -> tuple[Array, Array]:
        reward = jnp.where(before.explored[*after.place], -_STEP_COST, unit)
        return reward, jnp.all(after.explored | (after.grid == WALL))

    return _labyrinth(rooms, WALL, score, reward_unit=unit)


def _labyrinth(rooms: int, far_end: int, score: Callable[[Maze, Maze], Any], reward_unit: float) -> Task:
    last = 2 * rooms

    def reset(key: Array) -> tuple[Maze, Array]:
        carve_key, side_key, door_key = jax.random.split(key, 3)
        side = jax.random.randint(side_key, (), 0, 4)
        across = jnp.where(side % 2, jnp.array([last, 0]), jnp.array([0, last]))
        along = 1 + 2 * jax.random.randint(door_key, (2,), 0, rooms)
        start, end = jnp.where(side // 2, jnp.stack([along, across], axis=1), jnp.stack([across, along], axis=1))
        grid = _carved(carve_key, rooms).at[*start].set(START).at[*end].set(far_end)
        maze = Maze(grid=grid, place=start, explored=grid == START)
        return maze, _view(maze, len(_MOVES))

    def step(maze: Maze, action: Array, _: Array) -> tuple[Any, ...]:
        wanted = jnp.clip(maze.place + jnp.asarray(_MOVES)[action], 0, last)
        place = jnp.where(maze.grid[*wanted] == WALL, maze.place, wanted)
        moved = maze._replace(place=place, explored=maze.explored.at[*place].set(True))
        return moved, _view(moved, action), *score(maze, moved)

    return Task(reset, step, len(_MOVES), _MAX_STEPS, reward_unit=reward_unit)


def _view(maze: Maze, move: Any) -> Array:
    """The 3×3 squares around, and the last move. As in POPGym, the top and left walls shift the view inwards."""
    corner = jnp.maximum(maze.place - 1, 0)
    offsets = corner[:, None] + jnp.arange(3)
    shown = offsets <= jnp.minimum(maze.place + 1, len(maze.grid) - 1)[:, None]
    squares = jnp.where(shown[0][:, None] & shown[1], maze.grid[offsets[0][:, None], offsets[1]], WALL)
    return jax.nn.one_hot(jnp.append(squares, move), _KINDS).ravel()


def _carved(key: Array, rooms: int) -> Array:
    """Hunt and kill: walk at random into closed rooms, and from a dead end jump to a random open room that has one."""
    places = 1 + 2 * np.indices((rooms, rooms)).reshape(2, -1).T
    adjacent = jnp.asarray(np.abs(places[:, None] - places).sum(axis=2) == 2)
    squares = jnp.asarray(places)

    def any_of(key: Array, allowed: Array) -> Array:
        return jnp.argmax(jnp.where(allowed, jax.random.uniform(key, allowed.shape), -1))

    def carve(walk: tuple[Array, Array], keys: Array) -> tuple[tuple[Array, Array], Array]:
        room, opened = walk
        can_go_on = opened & jnp.any(adjacent & ~opened, axis=1)
        room = jnp.where(can_go_on[room], room, any_of(keys[0], can_go_on))
        following = any_of(keys[1], adjacent[room] & ~opened)
        return (following, opened.at[following].set(True)), (squares[room] + squares[following]) // 2

    first_key, walk_key = jax.random.split(key)
    first = jax.random.randint(first_key, (), 0, rooms**2)
    _, doors = lax.scan(carve, (first, jnp.arange(rooms**2) == first), jax.random.split(walk_key, (rooms**2 - 1, 2)))
    return jnp.full((2 * rooms + 1,) * 2, WALL).at[1::2, 1::2].set(FREE).at[*doors.T].set(FREE)
