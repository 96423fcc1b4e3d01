import numpy as np
import pytest

from freeprob._cli import tables

CLEAN = "1.5,2,-3\n4,5.25,6e2\n7,8,9\n"
MATRIX = [[1.5, 2, -3], [4, 5.25, 600], [7, 8, 9]]


def read(tmp_path, content, *skips):
    path = tmp_path / "table.csv"
    path.write_bytes(content if isinstance(content, bytes) else content.encode())
    return tables.read_matrix(path, *skips).tolist()


@pytest.mark.parametrize(
    "text",
    [
        CLEAN,
        "a,b,c\n" + CLEAN,
        '"400","410","420"\n' + CLEAN,
        '\ufeff"pixel, left",b,c\r\n' + CLEAN.replace("\n", "\r\n"),
        "# made by savetxt\n" + CLEAN.replace(",", "   "),
        "Measurements\n\nx\ty\tz\n" + CLEAN.replace(",", "\t"),
        CLEAN.replace(",", ";").replace(".", ","),
        CLEAN.replace(",", ", ").replace("\n", ",\n\n,,\n"),
        CLEAN.replace("\n", "\r").replace("-", "−"),
        ",0,1,2\n" + "".join(f"{k},{line}\n" for k, line in enumerate(CLEAN.split())),
    ],
)
def test_a_table_as_people_save_it_reads_like_the_clean_one(tmp_path, text):
    assert read(tmp_path, text) == MATRIX


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "no row of numbers"),
        (CLEAN + "1,2\n", "line 4 has 2 values"),
        (CLEAN.replace("5.25", ""), "line 2, column 2"),
        (CLEAN.replace("1.5", "NA"), "line 1, column 1"),
        (CLEAN.replace("8", "nan"), "not a finite number"),
        ("0,1,2\n" + CLEAN, "may be column numbers"),
        ("1,5.5\n2,6\n3,9\n", "may be row numbers"),
        ("1,5\n7,25\n", "decimal comma"),
        ("1,500;2\n3;4\n", "decimals or thousands"),
        ("1.500;2\n3;4\n", "decimals or thousands"),
        ("a,b,c\n1.5,2,\n4,5,\n", "header has 3 names"),
        ("0\n4.5\n2.25\n", "may be column numbers"),
        ("2019,2020\n4.5,2.25\n", "may be column numbers"),
        ("a,b\nNA,NA\n1.5,2\n", "line 2, column 1"),
        ("1.5x\n2.5\n", "line 1, column 1"),
        ('x\n1.5\n""\n2.5\n', "line 3, column 1"),
        ("a,b,c\n1.5,#DIV/0!,#DIV/0!\n" + CLEAN, "line 2, column 2"),
        ("eigenvalue\n12,5\n7,25\n", "decimal commas"),
        ('"a" "b"\n"17" 1.5 2\n"4" 3 4\n', "row names"),
        ("Experiment 3\n4.5\n2.5\n", "--skip-rows 1"),
        (CLEAN.encode("utf-16"), "not UTF-8"),
    ],
)
def test_a_broken_or_ambiguous_table_is_refused_with_its_cause(tmp_path, content, message):
    with pytest.raises(ValueError, match=message):
        read(tmp_path, content)


def test_skips_settle_an_ambiguity(tmp_path):
    assert read(tmp_path, "0,1,2\n" + CLEAN, 1) == MATRIX
    assert read(tmp_path, "0,1,2\n" + CLEAN, 0) == [[0, 1, 2], *MATRIX]
    assert read(tmp_path, "cat,5.5\ndog,6\n", None, 1) == [[5.5], [6]]


def test_npy_files_are_read_but_never_unpickled(tmp_path):
    np.save(tmp_path / "plain.npy", np.float32(MATRIX))
    assert tables.read_matrix(tmp_path / "plain.npy").tolist() == MATRIX
    np.save(tmp_path / "objects.npy", np.array([{}, 1], object))
    with pytest.raises(ValueError, match="Python objects"):
        tables.read_matrix(tmp_path / "objects.npy")


@pytest.mark.parametrize("limit", ["MAX_BYTES", "MAX_ENTRIES"])
def test_size_limits(tmp_path, monkeypatch, limit):
    monkeypatch.setattr(tables, limit, 8)
    with pytest.raises(ValueError, match="over the limit"):
        read(tmp_path, CLEAN)
