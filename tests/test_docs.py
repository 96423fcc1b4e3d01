"""The manual's examples run: Python sessions as doctests, and `$ freeprob` lines against the output shown."""

import doctest
import re
import shlex
from pathlib import Path

import pytest

from freeprob._cli.main import main

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
FLAGS = doctest.ELLIPSIS | doctest.NORMALIZE_WHITESPACE


def blocks(language):
    pattern = re.compile(rf"^```{language}\n(.*?)^```", re.M | re.S)
    return {page.name: found for page in PAGES if (found := pattern.findall(page.read_text(encoding="utf-8")))}


@pytest.mark.long
@pytest.mark.parametrize("page", blocks("pycon"))
def test_python_examples(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    test = doctest.DocTestParser().get_doctest("\n".join(blocks("pycon")[page]), {}, page, page, 0)
    result = doctest.DocTestRunner(optionflags=FLAGS).run(test)
    assert result.attempted > 0
    assert result.failed == 0


@pytest.mark.slow
@pytest.mark.parametrize("page", blocks("python"))
def test_example_files(page):
    for text in blocks("python")[page]:
        exec(text, names := {})
        for test in [value for name, value in names.items() if name.startswith("test_")]:
            test()


@pytest.mark.slow
@pytest.mark.parametrize("page", blocks("console"))
def test_command_examples(page, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    for example in "".join(blocks("console")[page]).split("$ freeprob ")[1:]:
        command, _, shown = example.partition("\n")
        status = main(shlex.split(command))
        printed = capsys.readouterr().out
        assert status == int("FAILED" in shown)
        assert doctest.OutputChecker().check_output(shown, printed, FLAGS), printed


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    targets = re.findall(r"\]\((?!https?:)([^)#\s]+\.\w+)", page.read_text(encoding="utf-8"))
    assert [target for target in targets if not (page.parent / target).exists()] == []
