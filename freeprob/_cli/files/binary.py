"""Binary formats, by suffix. Each lists its arrays' shapes before it loads one, and none unpickles."""

import importlib
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple
from zipfile import ZipFile

import numpy as np

from freeprob._cli.files.columns import Choice, Table
from freeprob._cli.files.streams import MAX_BYTES
from freeprob._shared.checks import Array, dense, require_fits

_NOT_NUMBERS = ("cell", "struct", "char", "object", "function", "opaque")  # MATLAB's classes
_MOST_LISTED = 40


class _Stored(NamedTuple):
    shape: tuple[int, ...]
    load: Callable[[], Any]


def _npy(path: Path) -> dict[str, _Stored]:
    stored = np.lib.format.open_memmap(path, mode="r")
    return {"": _Stored(stored.shape, lambda: stored)}


def _npz(path: Path) -> dict[str, _Stored]:
    def shape(archive: ZipFile, name: str) -> tuple[int, ...]:
        with archive.open(name) as member:
            first_version = np.lib.format.read_magic(member) == (1, 0)
            read_header = np.lib.format.read_array_header_1_0 if first_version else np.lib.format.read_array_header_2_0
            return read_header(member)[0]

    def load(name: str) -> Array:
        require_fits(name, shapes[name])
        if sizes[f"{name}.npy"] > 2 * MAX_BYTES:  # twice, for complex numbers
            raise ValueError(f"{name} is over the limit of {MAX_BYTES // 2**30} GiB")
        with np.load(path, allow_pickle=False) as arrays:
            return arrays[name]

    with ZipFile(path) as archive:
        sizes = {member.filename: member.file_size for member in archive.infolist()}
        shapes = {name.removesuffix(".npy"): shape(archive, name) for name in sizes if name.endswith(".npy")}
    if shapes.keys() >= {"format", "shape", "data"} and shapes["shape"] == (2,):
        from scipy.sparse import load_npz

        require_fits("the sparse matrix's list of entries", shapes["data"])
        return {"": _Stored(tuple(load("shape").tolist()), partial(load_npz, path))}
    return {name: _Stored(shapes[name], partial(load, name)) for name in shapes}


def _mat(path: Path) -> dict[str, _Stored]:
    from scipy.io import loadmat, whosmat

    def load(name: str) -> Any:
        return loadmat(path, variable_names=[name], spmatrix=False)[name]

    try:
        listed = whosmat(path)
    except NotImplementedError:
        raise ValueError("version 7.3 is not read; save it with -v7") from None
    return {name: _Stored(shape, partial(load, name)) for name, shape, kind in listed if kind not in _NOT_NUMBERS}


def _mtx(path: Path) -> dict[str, _Stored]:
    from scipy.io import mminfo, mmread

    rows, columns, entries, *_ = mminfo(path)
    require_fits("its list of entries", (entries,))
    return {"": _Stored((rows, columns), partial(mmread, path, spmatrix=False))}


def _safetensors(path: Path) -> dict[str, _Stored]:
    importlib.import_module("ml_dtypes")  # it comes with JAX, and teaches NumPy bfloat16
    tensors = _from_extra("safetensors").safe_open(path, framework="numpy")
    names = tensors.keys()
    return {
        name: _Stored(tuple(tensors.get_slice(name).get_shape()), partial(tensors.get_tensor, name)) for name in names
    }


_ARRAYS = {".npy": _npy, ".npz": _npz, ".mat": _mat, ".mtx": _mtx, ".safetensors": _safetensors}
NAMED_SUFFIXES = (".npz", ".mat", ".safetensors")
SUFFIXES = (*_ARRAYS, ".parquet")


def read_binary(path: Path, name: str | None, skip_rows: int, choice: Choice) -> Table:
    path.open("rb").close()  # a missing file gets the system's own message
    with _library_errors(path):
        if path.suffix.lower() == ".parquet":
            return _parquet(path, skip_rows, choice)
        arrays = _ARRAYS[path.suffix.lower()](path)
        name = _chosen(arrays, name)
        shape, load = arrays[name]
        if len(shape) not in (1, 2) or 0 in shape:
            raise ValueError(f"expected a non-empty 1-D or 2-D array, got the shape {shape}")
        require_fits(name or "the array", shape)
        selection = choice.select([], shape[1] if shape[1:] else 1)
        matrix = dense(name, load()).reshape(shape[0], -1)
    matrix = matrix.astype(np.float32) if "float" in matrix.dtype.name and matrix.itemsize < 4 else matrix
    if matrix.dtype.kind not in "biufc":
        raise ValueError(f"expected an array of numbers, got the type {matrix.dtype}")
    matrix = _finite(np.asarray(matrix[skip_rows:, selection.kept]), skip_rows, selection.kept, choice)
    return Table(matrix, range(1, skip_rows + 1), selection.left_out, name or None)


def _parquet(path: Path, skip_rows: int, choice: Choice) -> Table:
    types = _from_extra("pyarrow.types")
    with _from_extra("pyarrow.parquet").ParquetFile(path) as file:
        schema = file.schema_arrow
        indices = (schema.pandas_metadata or {}).get("index_columns", [])
        places = [k for k, name in enumerate(schema.names) if name in indices]
        selection = choice.select([schema.names], len(schema), indices=places)
        numeric = (types.is_floating, types.is_integer, types.is_boolean)
        if others := [k for k in selection.kept if not any(test(schema.types[k]) for test in numeric)]:
            found = f"column {others[0] + 1}, {schema.names[others[0]]!r}, holds {schema.types[others[0]]}"
            raise ValueError(f"{found} and not numbers; pass {choice.advice('drop', others)}")
        require_fits("the table", (file.metadata.num_rows, len(selection.kept)))
        table = file.read([schema.names[k] for k in selection.kept])
    matrix = np.column_stack([column.to_numpy() for column in table.columns])[skip_rows:]
    matrix = _finite(matrix.astype(float) if matrix.dtype == object else matrix, skip_rows, selection.kept, choice)
    choice.refuse_row_numbers(matrix, selection)
    return Table(matrix, range(1, skip_rows + 1), selection.left_out)


def _chosen(arrays: dict[str, _Stored], name: str | None) -> str:
    if name is None and len(arrays) == 1:
        return next(iter(arrays))
    if name is not None and name in arrays:
        return name
    if "" in arrays:
        raise ValueError("it holds one array without a name, so drop --array")
    listed = ", ".join(f"{key!r} {stored.shape}" for key, stored in list(arrays.items())[:_MOST_LISTED])
    more = f" and {len(arrays) - _MOST_LISTED} more" * (len(arrays) > _MOST_LISTED)
    raise ValueError(
        f"pass --array with one of its arrays: {listed}{more}" if arrays else "it holds no array of numbers"
    )


def _finite(matrix: Array, skipped: int, kept: Sequence[int], choice: Choice) -> Array:
    if not len(matrix):
        raise ValueError("no rows are left after --skip-rows" if skipped else "it has no rows")
    if not (sound := np.isfinite(matrix)).all():
        row, column = divmod(int(sound.argmin()), len(kept))
        spoilt = np.compress(~sound.all(axis=0), kept)
        hint = f", or pass {choice.advice('drop', spoilt)}" * (len(spoilt) < len(kept))
        raise ValueError(f"row {skipped + row + 1}, column {kept[column] + 1} is missing or infinite; correct it{hint}")
    return matrix


def _from_extra(module: str) -> Any:
    try:
        return importlib.import_module(module)
    except ImportError:
        raise ValueError(
            f'it needs {module.partition(".")[0]}, from the extra "files": run pip install ".[files]" in a clone'
        ) from None


@contextmanager
def _library_errors(path: Path) -> Iterator[None]:
    """Each library has its own errors for a damaged file."""
    try:
        yield
    except (ValueError, MemoryError):
        raise
    except Exception as error:
        raise ValueError(f"it is damaged, or no {path.suffix} file: {error}") from None
