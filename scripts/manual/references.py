"""The references of the command line and of Python, as Markdown that is made from the code."""

import html
import inspect
from collections.abc import Iterator
from importlib import import_module
from types import UnionType
from typing import Any, Literal, Union, get_args, get_origin, get_type_hints

import typer

from anyview.cli import app

PACKAGES = "anyview", "anyview.action", "anyview.viewgraph", "anyview.nn"


def _cell(text: str) -> str:
    return html.escape(text, quote=False).replace("|", r"\|")


def _parameter_row(parameter: Any, annotation: object) -> str:
    if parameter.param_type_name == "argument":
        name = _placeholder(parameter)
    else:
        name = " / ".join([*parameter.opts, *parameter.secondary_opts])
    meaning = parameter.help or ""
    options = get_args(annotation) if get_origin(annotation) in (Union, UnionType) else [annotation]
    if choices := [choice for one in options if get_origin(one) is Literal for choice in get_args(one)]:
        meaning += f" One of {', '.join(f'`{choice}`' for choice in choices)}."
    if parameter.required:
        default = "required"
    elif isinstance(parameter.show_default, str):
        default = parameter.show_default
    else:
        default = "" if parameter.default is None or parameter.default is False else f"`{parameter.default}`"
    return f"| `{name}` | {_cell(meaning)} | {_cell(default)} |"


def _placeholder(argument: Any) -> str:
    name = argument.name.upper() + ("..." if argument.nargs < 0 else "")
    return name if argument.required else f"[{name}]"


def _command_sections(command: Any, name: str) -> Iterator[str]:
    if hasattr(command, "commands"):
        for word, subcommand in command.commands.items():
            yield from _command_sections(subcommand, f"{name} {word}")
        return
    parameters = [one for one in command.params if not one.hidden]
    annotations = get_type_hints(command.callback)
    usage = [_placeholder(one) for one in parameters if one.param_type_name == "argument"]
    yield "\n".join(
        [
            f"## {name}\n\n{inspect.cleandoc(command.help)}\n",
            f"```\n{name} {' '.join(usage)} [OPTIONS]\n```\n",
            "| Argument | Meaning | Default |\n|---|---|---|",
            *(_parameter_row(one, annotations[one.name]) for one in parameters),
        ]
    )


def _python_page(package: str) -> str:
    """List the functions, and then the classes."""
    module = import_module(package)
    names = sorted(module.__all__, key=lambda name: (name[0].isupper(), name))
    return "\n\n".join([f"# {package}", *(f"::: {package}.{name}" for name in names)])


def reference_pages() -> dict[str, str]:
    introduction = (
        "# Command line\n\nEvery command also has `--help`. "
        "The [exit status](../conventions.md#errors-and-exit-status) means the same in all."
    )
    sections = _command_sections(typer.main.get_command(app), "anyview")
    pages = {f"reference/{package}.md": _python_page(package) for package in PACKAGES}
    return pages | {"reference/commands.md": "\n\n".join([introduction, *sections])}
