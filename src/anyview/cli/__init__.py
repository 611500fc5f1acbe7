"""The command line. Commands import torch only once they run, so that --help is quick.

In: arguments. Out: text and an exit status. May import anything.
"""

import io
import logging
import sys

import typer

from anyview.cli import action
from anyview.cli.align import align
from anyview.cli.collect import collect
from anyview.cli.demo import demo
from anyview.cli.dense import dense
from anyview.cli.descriptor.evaluate import evaluate
from anyview.cli.descriptor.export import export
from anyview.cli.descriptor.train import train
from anyview.cli.match import match
from anyview.errors import AnyviewError

app = typer.Typer(
    help="Computer vision that keeps working when the camera moves.",
    add_completion=False,
    no_args_is_help=True,
    pretty_exceptions_enable=False,
)
for command in (demo, match, align, dense):
    app.command()(command)
app.command("collect", help="Match a folder of photos, and write hloc's files and a report.")(collect)
app.command("reconstruct", help="Collect, then build COLMAP's sparse model. Exits with 1 if none.")(collect)
for model_command in (train, evaluate, export):
    app.command()(model_command)
app.add_typer(action.app, name="action")


def main() -> None:
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # names that the terminal cannot show
    logging.getLogger("tifffile").setLevel(logging.CRITICAL)  # a damaged file gets our one line
    try:
        app(prog_name="anyview")
    except AnyviewError as error:
        print("anyview:", " ".join(str(error).splitlines()), file=sys.stderr)
        sys.exit(2)
