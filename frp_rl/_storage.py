"""The files of a run."""

import io
import json
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from os import PathLike
from pathlib import Path
from typing import Any

import jax
import numpy as np
from filelock import FileLock, Timeout

from frp_rl._config import Config
from frp_rl._files import (
    FORMAT_VERSION,
    migrated,
    read_document,
    require_version,
    stored_config,
    stored_form,
    write_document,
    write_file,
)

History = list[dict[str, Any]]
_METRICS_VERSION = 1


class DamagedCheckpoint(ValueError):
    pass


class RunFolder:
    def __init__(self, path: str | PathLike[str]) -> None:
        self.path = Path(path)

    @contextmanager
    def claimed(self, config: Config) -> Iterator[None]:
        """Hold the folder for this configuration. The system frees the lock when the process ends, however it ends."""
        self.path.mkdir(parents=True, exist_ok=True)
        names = {path.name for path in self.path.iterdir() if not path.name.startswith(".")}
        if "config.json" not in names and (taken := names & {"metrics.jsonl", "curve.png"} or self.checkpoints()):
            raise ValueError(f"{self.path} holds {min(taken)} but no config.json; choose another folder")
        try:
            lock = FileLock(self.path / ".lock").acquire(blocking=False)
        except Timeout:
            raise ValueError(
                f"another process is training in {self.path}; wait for it, or choose another folder"
            ) from None
        with lock:
            if not (self.path / "config.json").exists():
                write_document(self.path / "config.json", {"config": stored_form(config)})
            self.require_same(config)
            for draft in self.path.glob(".checkpoint-*.draft"):  # from a process that was killed
                draft.unlink()
            yield

    def require_same(self, config: Config) -> None:
        stored = self._read_settings()
        if changes := [f"{k} = {stored[k]}, not {v}" for k, v in stored_form(config).items() if stored[k] != v]:
            raise ValueError(f"{self.path} holds a run with {'; '.join(changes)}. Choose another folder")

    def read_config(self) -> Config:
        return self._read_settings(stored_config)

    def _read_settings(self, build: Callable[[Any], Any] = dict) -> Any:
        if not (self.path / "config.json").is_file():
            raise ValueError(f"{self.path} is not a run: it has no config.json")
        return read_document(self.path / "config.json", lambda document: build(_settings_in(document)))

    def checkpoints(self) -> list[Path]:
        return sorted(self.path.glob(f"checkpoint-{'[0-9]' * 10}.npz"))

    def write_checkpoint(self, state: Any, history: History) -> None:
        """It holds the metrics and settings too, so that they cannot disagree. The one before it is kept."""
        fields = {"format_version": FORMAT_VERSION, "config": self._read_settings(), "metrics": history}
        notes = json.dumps(fields).encode()
        np.savez(buffer := io.BytesIO(), notes=np.frombuffer(notes, np.uint8), **_by_name(_without_keys(state)))
        write_file(self.path / f"checkpoint-{len(history):010}.npz", buffer.getvalue())
        for path in self.checkpoints()[:-2]:
            path.unlink()

    def write_metrics(self, history: History) -> None:
        lines = (json.dumps({"format_version": _METRICS_VERSION} | row) + "\n" for row in history)
        write_file(self.path / "metrics.jsonl", "".join(lines).encode())

    def read_checkpoint(self, like: Any) -> tuple[Any, History]:
        """The latest state, in the structure of `like`, and the metrics up to it."""
        if not (paths := self.checkpoints()):
            raise ValueError(f"{self.path} has no checkpoint yet")
        expected, data = _by_name(jax.eval_shape(_without_keys, like)), paths[-1].read_bytes()
        try:
            with np.lib.npyio.NpzFile(io.BytesIO(data), allow_pickle=False) as stored:  # which checks each part's CRC
                notes, arrays = json.loads(stored["notes"].tobytes()), dict(stored)
            version, history = notes["format_version"], notes["metrics"]
        except Exception as error:  # a changed byte can raise nearly anything in zipfile
            raise DamagedCheckpoint(f"{paths[-1]} is damaged ({error})") from None
        try:
            require_version(version)
            if _settings_in(notes) != self._read_settings():
                raise ValueError("it was trained with other settings than config.json now has")
        except (ValueError, KeyError) as error:
            raise ValueError(f"cannot use {paths[-1]}: {error}") from None
        for name, leaf in expected.items():
            if name not in arrays or (arrays[name].shape, arrays[name].dtype) != (leaf.shape, leaf.dtype):
                raise ValueError(f"{paths[-1]} does not fit config.json and its tasks, at {name}")
        leaves = [_as(leaf, arrays[name]) for name, leaf in _by_name(like).items()]
        return jax.tree.unflatten(jax.tree.structure(like), leaves), history


def _settings_in(document: Any) -> dict[str, Any]:
    return migrated(document["config"], document["format_version"])


def _is_key(leaf: Any) -> bool:
    return jax.dtypes.issubdtype(leaf.dtype, jax.dtypes.prng_key)


def _without_keys(tree: Any) -> Any:
    """A user's task may keep a random key in its state."""
    return jax.tree.map(lambda leaf: jax.random.key_data(leaf) if _is_key(leaf) else leaf, tree)


def _as(leaf: Any, array: Any) -> Any:
    return jax.random.wrap_key_data(array, impl="threefry2x32") if _is_key(leaf) else array


def _by_name(tree: Any) -> dict[str, Any]:
    return {
        jax.tree_util.keystr(path, simple=True, separator="."): leaf for path, leaf in jax.tree.leaves_with_path(tree)
    }
