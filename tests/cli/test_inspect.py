"""`freeprob inspect`, against the functions and the data's known make-up."""

import json
from pathlib import Path

import numpy as np
import pytest
from sklearn.datasets import load_digits

from freeprob import infer
from freeprob._cli.main import main

SAMPLES = np.random.default_rng(0).normal(size=(80, 120)) * np.append([5, 3], np.ones(118))


@pytest.fixture
def inspect(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    np.save("samples.npy", SAMPLES)

    def run(line, status=0):
        assert main(["inspect", *line.split()]) == status
        printed = capsys.readouterr()
        return json.loads(printed.out) if "--json" in line else " ".join((printed.out + printed.err).split())

    return run


def test_the_report(inspect):
    report = inspect("samples.npy --plot fit.png")
    assert "80 centred samples of 120 features, with 79 degrees of freedom" in report
    assert "Spikes at level 0.01: 2, over white noise" in report
    assert report.endswith("Every check of the model passed.")
    largest = np.linalg.eigvalsh(np.cov(SAMPLES.T))[-1], infer.population(SAMPLES).eigenvalues[0]
    assert "sample population largest {:.5g} {:.5g}".format(*largest) in report
    assert Path("fit.png").stat().st_size > 10_000


def test_the_picture_has_the_fitted_law_and_the_spikes(inspect, monkeypatch):
    figures = []
    monkeypatch.setattr("freeprob._plots.inspection.saved", lambda figure, path: figures.append(figure))
    inspect("samples.npy --plot fit.png")
    histogram, scree = figures[0].axes
    counts, edges, _ = histogram.patches[0].get_data()
    assert counts.sum() == 79
    expected = np.interp(np.sqrt(edges[1:] * edges[:-1]), *histogram.lines[0].get_data())
    assert expected == pytest.approx(counts, abs=2)
    spikes = infer.spikes(SAMPLES).eigenvalues
    assert histogram.collections[0].get_offsets()[:, 0].tolist() == pytest.approx(spikes)
    assert scree.collections[0].get_offsets()[:, 1].tolist() == pytest.approx(spikes)


def test_json_has_what_the_functions_give(inspect):
    document = inspect("samples.npy --json --ridge 0.01 2 --level 0.05")
    fit, found = infer.population(SAMPLES), infer.spikes(SAMPLES, 0.05)
    values = np.linalg.eigvalsh(np.cov(SAMPLES.T))[::-1]
    assert (document["format_version"], document["input"]["shape"]) == (1, [80, 120])
    assert document["population_eigenvalues"] == pytest.approx(fit.eigenvalues)
    assert document["sample_eigenvalues"] == pytest.approx(values, abs=1e-12)
    assert [row["size"] for row in document["spikes"]["rows"]] == pytest.approx(found.sizes)
    small, large = document["rows"]
    assert (small["extrapolates"], large["extrapolates"]) == (True, False)
    assert large["population"] == pytest.approx(fit.effective_dimension(2))
    assert large["sample"] == pytest.approx(np.sum(values / (values + 2)))


@pytest.mark.parametrize(
    ("name", "load"), [("clean.NPY", np.load), ("clean.csv", lambda f: np.loadtxt(f, delimiter=","))]
)
def test_the_covariance_is_saved_whole(inspect, name, load):
    np.save("columns.npy", SAMPLES.T)
    inspect(f"columns.npy --transpose --no-centre --covariance {name}")
    np.testing.assert_allclose(load(name), infer.population(SAMPLES, centre=False).covariance, atol=1e-12)


def test_a_table_with_a_header_and_an_outlier(inspect):
    table = np.column_stack([np.arange(80), SAMPLES[:, 2:12]])
    table[6, 1:] *= 30
    np.savetxt("table.csv", table, delimiter=",", header=",".join(["id", *"abcdefghij"]), comments="")
    report = inspect("table.csv")
    assert "left out line 1 and column 1 'id'" in report
    assert "row 7 (counting from 1)" in report


def test_the_digits_are_not_noise_plus_spikes(inspect):
    np.save("digits.npy", load_digits().data)
    report = inspect("digits.npy --plot digits.png")
    assert "They vary in 61 dimensions" in report
    assert "Warning: The spectrum is not noise plus spikes" in report


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("--covariance samples.npy", "would overwrite the samples"),
        ("--covariance clean.txt", "must end in .npy or .csv"),
        ("--covariance missing/clean.npy", "does not exist"),
        ("--level 2", "--level must be between"),
        ("--ridge 0", "--ridge must be positive"),
        ("--columns only 1", "has one feature"),
        ("--n 2.5", "n must be a whole number"),
    ],
)
def test_mistakes_change_nothing(inspect, flags, message):
    assert message in inspect(f"samples.npy {flags}", status=2)
    assert [path.name for path in Path().iterdir()] == ["samples.npy"]
    np.testing.assert_array_equal(np.load("samples.npy"), SAMPLES)
