"""The rules of docs/architecture.md that no linter checks."""

import inspect
import re
from pathlib import Path

import pytest

import anyview
import anyview.action
import anyview.nn

SOURCE = Path(anyview.__file__).parent
PUBLIC = {
    f"{package.__name__}.{name}": getattr(package, name)
    for package in (anyview, anyview.nn, anyview.action)
    for name in package.__all__
    if callable(getattr(package, name))
}


def test_no_package_has_more_than_twelve_modules():
    counts = {init.parent.name: len(list(init.parent.glob("*.py"))) for init in SOURCE.rglob("__init__.py")}
    assert {name: count for name, count in counts.items() if count > 12} == {}


@pytest.mark.parametrize("name", PUBLIC)
def test_a_public_name_has_an_example(name):
    assert ">>> " in inspect.getdoc(PUBLIC[name])


@pytest.mark.parametrize("name", [name for name, value in PUBLIC.items() if inspect.isfunction(value)])
def test_a_public_function_documents_its_arguments_and_what_it_returns(name):
    text, signature = inspect.getdoc(PUBLIC[name]), inspect.signature(PUBLIC[name])
    names = [one.name for one in signature.parameters.values() if one.kind != one.VAR_KEYWORD]
    assert [one for one in names if not re.search(rf"^ +\*?{one}:", text, re.MULTILINE)] == []
    assert signature.return_annotation is None or re.search("^(Returns|Yields):", text, re.MULTILINE)
