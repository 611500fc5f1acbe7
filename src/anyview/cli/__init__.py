"""The command line. Commands import torch only once they run, so that --help is quick.

In: arguments. Out: text and an exit status. May import anything.
"""

import io
import logging
import sys

import typer

from anyview.cli import action
from anyview.cli.align import align, warp
from anyview.cli.collect import collect, reconstruct
from anyview.cli.demo import demo
from anyview.cli.dense import dense
from anyview.cli.descriptor.evaluate import evaluate
from anyview.cli.descriptor.export import export
from anyview.cli.descriptor.train import train
from anyview.cli.join import mosaic, stack
from anyview.cli.locate import locate
from anyview.cli.match import match
from anyview.errors import AnyviewError

app = typer.Typer(
    help="Computer vision that keeps working when the camera moves.",
    add_completion=False,
    no_args_is_help=True,
    pretty_exceptions_enable=False,
)
for command in (demo, match, dense, align, warp, stack, mosaic, collect, reconstruct, locate, train, evaluate, export):
    app.command()(command)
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
