"""Every format through the command, the account of what was read, and the limits of size."""

import gzip
import io
import json
import os
import shlex
import subprocess
import sys
import zipfile

import ml_dtypes
import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from safetensors.numpy import save_file
from scipy import io as scipy_io
from scipy import sparse

import freeprob as fp
from freeprob._cli.files import streams
from freeprob._cli.main import main

DATA = np.random.default_rng(0).standard_normal((20, 4))
COLUMNS = dict(zip("wxyz", DATA.T, strict=True))
SETTING = "--n 2 --ell 2 --gamma 3"


@pytest.fixture
def run(capsys, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return lambda command: (main(shlex.split(command)), *capsys.readouterr())


def predicted(run, flags):
    status, out, err = run(f"predict {SETTING} --json {flags}")
    assert status == 0, err
    document = json.loads(out)
    return document["rows"][0]["d_eff/d"], document["input"]


def refusal(run, command):
    status, out, err = run(command)
    assert (status, out, err.count("\n")) == (2, "", 1)
    return err


def expected(data):
    return pytest.approx(fp.effective_dimension(np.linalg.eigvalsh(data.T @ data), 2, 2, 3), rel=1e-12)


WRITERS = {
    "x.npy": lambda name: np.save(name, DATA),
    "x.csv.gz": lambda name: np.savetxt(name, DATA, delimiter=","),
    "x.npz": lambda name: np.savez_compressed(name, samples=DATA),
    "sparse.npz": lambda name: sparse.save_npz(name, sparse.csr_array(DATA)),
    "x.mat": lambda name: scipy_io.savemat(name, {"X": DATA, "note": "text"}, do_compression=True),
    "sparse.mat": lambda name: scipy_io.savemat(name, {"X": sparse.csc_array(DATA)}),
    "x.mtx": lambda name: scipy_io.mmwrite(name, DATA),
    "coordinates.mtx": lambda name: scipy_io.mmwrite(name, sparse.coo_array(DATA)),
    "x.parquet": lambda name: pq.write_table(pa.table(COLUMNS | {"Label": ["a"] * 20}), name),
    "x.safetensors": lambda name: save_file({"weight": DATA}, name),
}


@pytest.mark.parametrize("name", WRITERS)
def test_each_format_gives_the_matrix_and_a_damaged_file_gets_one_line(run, name, tmp_path):
    WRITERS[name](name)
    value, account = predicted(run, f"--data {name}")
    assert (value, account["shape"]) == (expected(DATA), [20, 4])
    assert predicted(run, f"--data {name} --skip-rows 2 --columns drop 2")[0] == expected(DATA[2:, [0, 2, 3]])
    whole = (tmp_path / name).read_bytes()
    for damaged in (whole[: len(whole) // 2], b"", b"\xff" * 300):
        (tmp_path / name).write_bytes(damaged)
        assert name in refusal(run, f"predict --data {name}")


def test_standard_input_and_the_account_of_what_was_read(run, monkeypatch):
    rows = "".join(f"{7 * k},{','.join(map(str, row))}\n" for k, row in enumerate(DATA))

    def pipe():
        text = f"Title\nID,w,x,y,z\n{rows}# the end\n"
        monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(text.encode())))

    pipe()
    value, account = predicted(run, "--data -")
    assert (value, account["rows_left_out"]) == (expected(DATA), [1, 2, 23])
    assert account["columns_left_out"] == [{"position": 1, "name": "ID"}]
    small = "--sizes 8 12 16 --trials 8"
    for command in (f"predict {SETTING}", f"simulate {SETTING}", f"verify {SETTING} {small}"):
        pipe()
        assert "read 20×4 numbers, and left out lines 1-2, 23 and column 1 'ID'" in run(f"{command} --data -")[1]
    pipe()
    assert "read 20×4" in run(f"verify --model ridge --ratio 0.25 {small} --data -")[1]


def test_several_arrays_are_listed_and_one_is_chosen_by_name(run):
    np.savez("two.npz", X=DATA, y=DATA[:, 0])
    assert "--array with one of its arrays: 'X' (20, 4), 'y' (20,)" in refusal(run, "predict --data two.npz")
    assert predicted(run, "--data two.npz --array X")[0] == expected(DATA)
    halves = DATA.astype(ml_dtypes.bfloat16)
    save_file({"a.weight": halves, "a.bias": halves[0]}, "two.safetensors")
    assert "'a.bias' (4,)" in refusal(run, "predict --data two.safetensors --array weight")
    assert predicted(run, "--data two.safetensors --array a.weight")[0] == expected(halves.astype(float))


def test_nothing_is_unpickled(run):
    np.save("objects.npy", np.array([{}, 1], object))
    np.savez("objects.npz", x=np.array([{}, 1], object))
    assert "Python objects" in refusal(run, "predict --data objects.npy")
    assert "Object arrays" in refusal(run, "predict --data objects.npz")


def test_parquet_columns_that_are_not_numbers_and_a_missing_extra(run, monkeypatch):
    pq.write_table(pa.table(COLUMNS | {"kind": ["a"] * 20, "gaps": [1.0, None] * 10}), "x.parquet")
    assert "'kind', holds string and not numbers; pass --columns drop 5" in refusal(run, "predict --data x.parquet")
    assert "row 2, column 6 is missing" in refusal(run, "predict --data x.parquet --columns drop 5")
    assert predicted(run, "--data x.parquet --columns drop kind gaps")[0] == expected(DATA)
    indexed = pa.table(COLUMNS | {"patient": [7, 3] * 10}, metadata={"pandas": '{"index_columns": ["patient"]}'})
    pq.write_table(indexed, "indexed.parquet")
    assert predicted(run, "--data indexed.parquet")[0] == expected(DATA)
    monkeypatch.setitem(sys.modules, "pyarrow.parquet", None)
    assert 'the extra "files"' in refusal(run, "predict --data x.parquet")


@pytest.mark.parametrize("form", ["%.18e", "%.9g", "%g", "%s"])
def test_float32_eigenvalues_saved_as_text_give_the_array_s_answer(run, form):
    data = np.random.default_rng(0).standard_normal((20, 100)).astype("f4")
    values = np.linalg.eigvalsh(data.T @ data)
    assert values[0] < -1e-6
    np.savetxt("values.txt", values, form)
    assert predicted(run, "--eigenvalues values.txt")[0] == pytest.approx(fp.effective_dimension(values, 2, 2, 3))
    np.savetxt("values.txt", np.append(values, [-0.125]), form)
    assert "negative value -0.125" in refusal(run, "predict --eigenvalues values.txt")


def test_freeness_takes_matrices_in_files(run):
    a, b = np.random.default_rng(0).standard_normal((2, 30, 30))
    np.savez("layers.npz", a=a, b=b, c=a + b)
    np.savetxt("a.txt", a)
    np.save("wide.npy", DATA)
    status, out, _ = run("freeness layers.npz --array a b --degree 3")
    assert (status, "b is b in layers.npz; read 30×30 numbers" in out, "PASSED" in out) == (0, True, True)
    assert run("freeness a.txt layers.npz --array c --degree 2")[0] == 1
    status, out, _ = run("freeness a.txt a.txt --json --degree 3")
    document = json.loads(out)
    assert (status, document["witness"], document["inputs"][1]["shape"]) == (1, "a B", [30, 30])
    assert "WWᵀ or WᵀW" in refusal(run, "freeness wide.npy wide.npy")
    assert "--sizes does not go with files" in refusal(run, "freeness a.txt a.txt --sizes 4")


@pytest.mark.parametrize("limit", ["MAX_BYTES", "MAX_ENTRIES", "MAX_LINE"])
def test_each_limit_on_text_holds_after_decompression(run, monkeypatch, limit, tmp_path):
    (tmp_path / "x.csv.gz").write_bytes(gzip.compress(b"1.5," * 1000))
    assert predicted(run, "--eigenvalues x.csv.gz")[1]["shape"] == [1, 1000]
    monkeypatch.setattr(streams, limit, 500)
    assert "over the limit" in refusal(run, "predict --eigenvalues x.csv.gz")


CAPPED = """
import resource, sys
resource.setrlimit(resource.RLIMIT_DATA, (2**30, 2**30))
from freeprob._cli.main import main
print(*(main(["predict", "--data", name]) for name in sys.argv[1:]))
"""


@pytest.mark.long
@pytest.mark.skipif(sys.platform != "linux", reason="only Linux enforces the cap")
def test_small_files_that_expand_past_the_limit_are_refused_under_a_cap_on_memory(tmp_path):
    side = 20_000
    one = sparse.coo_array(([1.0], ([0], [0])), shape=(side, side))
    (tmp_path / "rows.csv.gz").write_bytes(gzip.compress((b"0," * 1023 + b"0\n") * 1024) * 300)
    (tmp_path / "line.csv.gz").write_bytes(gzip.compress(b"1" * 2**20) * 1500)
    scipy_io.mmwrite(tmp_path / "x.mtx", one)
    scipy_io.savemat(tmp_path / "x.mat", {"X": one.tocsc()})
    sparse.save_npz(tmp_path / "sparse.npz", one)
    with zipfile.ZipFile(tmp_path / "dense.npz", "w") as archive, archive.open("x.npy", "w") as member:
        np.lib.format.write_array_header_1_0(member, {"descr": "<f8", "fortran_order": False, "shape": (side, side)})
    zeros = pa.table(dict.fromkeys(map(str, range(300)), pa.array(np.zeros(2**20, bool))))
    pq.write_table(zeros, tmp_path / "x.parquet")
    files = sorted(tmp_path.iterdir())
    assert max(file.stat().st_size for file in files) < 2**22
    settings = os.environ | {"OPENBLAS_NUM_THREADS": "1"}
    result = subprocess.run([sys.executable, "-c", CAPPED, *files], capture_output=True, text=True, env=settings)
    assert (result.stdout.split(), result.stderr.count("over the limit")) == (["2"] * 7, 7), result.stderr
