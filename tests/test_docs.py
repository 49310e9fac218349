"""The README, the manual and the docstrings run as they are printed."""

import doctest
import inspect
import re
import runpy
from pathlib import Path

import matplotlib.pyplot as plt
import pytest

import skbm
from skbm.dimod import BoltzmannSampler, MinimizingSampler

ROOT = Path(__file__).parents[1]
PAGES = [page for page in sorted(ROOT.glob("doc/**/*.md")) if ">>>" in page.read_text("utf-8")]
CLASSES = [*(getattr(skbm, name) for name in skbm.__all__), BoltzmannSampler, MinimizingSampler]


def check_examples(text, name):
    examples = doctest.DocTestParser().get_doctest(text, {}, name, name, 0)
    result = doctest.DocTestRunner().run(examples)
    assert result.attempted
    assert not result.failed


@pytest.mark.parametrize("cls", CLASSES, ids=lambda cls: cls.__name__)
def test_docstring(cls):
    check_examples(inspect.getdoc(cls), cls.__name__)
    for parameter in inspect.signature(cls).parameters:
        assert re.search(rf"^{parameter} : .*\n    \S", inspect.getdoc(cls), re.MULTILINE)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
@pytest.mark.slow
def test_manual(page):
    check_examples(page.read_text("utf-8"), page.name)


@pytest.mark.slow
def test_readme(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (code,) = re.findall(r"```python\n(.*?)```", (ROOT / "README.md").read_text("utf-8"), re.DOTALL)
    names = {}
    exec(code, names)
    assert min(names["of_frame"], names["of_text"], names["of_images"]) > 0.9
    assert names["chances"].shape == (5, 3)


@pytest.mark.parametrize(
    "script", sorted(ROOT.glob("doc/gallery/*.py")), ids=lambda path: path.stem
)
@pytest.mark.slow
def test_gallery(script):
    plt.switch_backend("agg")
    runpy.run_path(script)
    assert plt.get_fignums()
    plt.close("all")
