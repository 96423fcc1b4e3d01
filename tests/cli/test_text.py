"""Text tables as people save them."""

import re
import shlex

import numpy as np
import pytest

from freeprob._cli.files.flags import FileFlags

CLEAN = "1.5,2,-3\n4,5.25,6e2\n7,8,9\n"
MATRIX = [[1.5, 2, -3], [4, 5.25, 600], [7, 8, 9]]


NORMALS = np.random.default_rng(0).normal(size=(12, 4)).round(3)
BODY = [",".join(map(str, row)) for row in NORMALS]


def table(tmp_path, content, **flags):
    path = tmp_path / "table.csv"
    path.write_bytes(content if isinstance(content, bytes) else content.encode())
    return FileFlags(**flags).read(path, None).table


def read(tmp_path, content, skip_rows=None, skip_columns=None, columns=""):
    flags = {"skip_rows": skip_rows, "skip_columns": skip_columns, "columns": tuple(columns.split())}
    return table(tmp_path, content, **flags).matrix.tolist()


def with_column(values, place, name=None):
    rows = [line.split(",") for line in ["a,b,c,d", *BODY]]
    for row, value in zip(rows, [name, *values], strict=True):
        row.insert(place, str(value))
    return "".join(",".join(row) + "\n" for row in rows[name is None :])


def advised(tmp_path, content):
    """What the first flag in the refusal gives."""
    with pytest.raises(ValueError, match="pass --") as refusal:
        read(tmp_path, content)
    flag, *words = shlex.split(re.search(r"pass (--\S+( (drop|\d+)\b)+)", str(refusal.value))[1])
    value = tuple(words) if flag == "--columns" else int(*words)
    return table(tmp_path, content, **{flag[2:].replace("-", "_"): value}).matrix.tolist()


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
        "# x,y,z\n" + CLEAN.replace("\n", "\n# a, b and c\n"),
        "# 12 3\n# Date: 2024-01-01 12:00\n" + CLEAN.replace(",", " ") + "# mean 0.1 0.2\n",
        "#" * 40 + "\n" + CLEAN,
        "# a comment\n" * 300 + CLEAN,
        "refractive index,time,valid\n" + CLEAN,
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
        ("a,b,c\n1.5,2\n4,5\n", "header has 3 names"),
        ("x,y,z\n1.5,2.5,\n", "line 2, column 3: '' is a missing value"),
        (CLEAN + "1.5,2.5,\n" + CLEAN, "line 4, column 3: '' is a missing value"),
        ("1.5,2.5,\n" + CLEAN, "line 1, column 3: '' is a missing value"),
        ("#DIV/0!\n2.5\n1.5\n", "line 1, column 1"),
        ("2.5\n#¡VALOR!\n1.5\n", "line 2, column 1"),
        ("Err:502\n2.5\n1.5\n", "line 1, column 1"),
        (CLEAN + "#1,2,3\n", "line 4"),
        ("2.5\n#NV\n1.5\n", "line 2, column 1"),
        ("2.5\n#####\n1.5\n", "line 2, column 1"),
        (CLEAN + "#####,2,3\n", "line 4, column 1"),
        ("#NV,2,3\n" + CLEAN, "line 1, column 1"),
        ((CLEAN + "# 1,2,3\n" + CLEAN).replace(",", " "), "line 4"),
        ("%%MatrixMarket matrix coordinate real general\n2 2 1\n1 1 3.5\n", r"ends in \.mtx"),
        ("# id,x,y\n" + CLEAN, "column 1 is named 'id'"),
        ("0\n4.5\n2.25\n", "may be column numbers"),
        ("2019,2020\n4.5,2.25\n", "may be column numbers"),
        ("a,b\nNA,NA\n1.5,2\n", "line 2, column 1"),
        ("1.5x\n2.5\n", "line 1, column 1"),
        ('x\n1.5\n""\n2.5\n', "line 3, column 1"),
        ("a,b,c\n1.5,#DIV/0!,#DIV/0!\n" + CLEAN, "line 2, column 2"),
        ("eigenvalue\n12,5\n7,25\n", "decimal commas"),
        ('"a" "b"\n"17" 1.5 2\n"4" 3 4\n', "row names"),
        ("id,x\n7,1.5\nTotal,1.5\n", "line 3 is labelled 'Total'"),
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


@pytest.mark.parametrize("place", [0, 1, 4])
@pytest.mark.parametrize(
    "name", ["id", "INDEX", "Label", "target", "class", "Date", "time_stamp", "userId", "tradeDate", "Unnamed: 0"]
)
def test_a_column_that_is_no_feature_is_left_out_unless_it_is_kept(tmp_path, name, place):
    text = with_column(199001 + 7 * np.arange(12) % 5, place, name)
    found = table(tmp_path, text)
    assert (found.matrix.tolist(), found.columns_left_out) == (NORMALS.tolist(), {place + 1: name})
    assert list(found.rows_left_out) == [1]
    assert read(tmp_path, text, skip_rows=1) == NORMALS.tolist()
    assert table(tmp_path, text, columns=("keep", name)).matrix[0, place] == 199001


def test_indices_and_headers_on_two_levels(tmp_path):
    rows = "".join(f"{k // 3},{k % 3},{line}\n" for k, line in enumerate(BODY))
    assert read(tmp_path, ",,a,b,c,d\n" + rows) == NORMALS.tolist()
    assert read(tmp_path, ",,a,a,b,b\n,,x,y,x,y\nrun,step,,,,\n" + rows) == NORMALS.tolist()


@pytest.mark.parametrize(
    "text",
    [
        with_column("abcabcabcabc", 4),
        with_column(["setosa", "virginica"] * 6, 4, "species"),
        with_column([f"#{k}" for k in range(12)], 0),
        with_column(range(12), 2),
        with_column(range(1001, 1013), 4),
        with_column(range(1, 13), 1, "n"),
        "a,b,c,d\n" + with_column("abcabcabcabc", 0),
        "\n".join(["400.5,401.0,401.5,402.0", *BODY]),
        "\n".join(["0.25,0.5,0.75,1.0", *BODY]),
        "\n".join(["a,b,c,d", "400.1,412.9,430.2,431.0", *BODY]),
        "\n".join(["a,a,b,b", "0,1,0,1", *BODY]),
    ],
)
def test_the_flag_that_a_refusal_names_gives_the_clean_table(tmp_path, text):
    assert advised(tmp_path, text) == NORMALS.tolist()


def test_a_row_of_units_does_not_hide_the_names(tmp_path):
    names, rows = with_column([7, 3, 5] * 4, 0, "id").split("\n", 1)
    assert read(tmp_path, f"{names}\n-,m,s,kg,K\n{rows}") == NORMALS.tolist()


def test_a_title_above_skipped_columns(tmp_path):
    text = "Prices\nday,x,y\n2001-05-04,0.2,0.7\n2001-05-05,0.3,0.1\n"
    assert read(tmp_path, text, skip_columns=1) == read(tmp_path, text, columns="drop day") == [[0.2, 0.7], [0.3, 0.1]]


def test_columns_by_name_position_and_range(tmp_path):
    text = with_column(range(12), 0, "id")
    assert (
        read(tmp_path, text, columns="only b 5")
        == read(tmp_path, text, columns="3-5 drop c")
        == NORMALS[:, 1::2].tolist()
    )
    assert read(tmp_path, text, skip_columns=0) == read(tmp_path, text, columns="keep 1") != read(tmp_path, text)
    for words, message in {
        "drop e": "no column is named 'e'",
        "drop 6": "from 1 to 5",
        "drop 1-5": "no columns",
    }.items():
        with pytest.raises(ValueError, match=message):
            read(tmp_path, text, columns=words)
