"""`anyview action ...`"""

import typer

from anyview.cli.action.demo import demo
from anyview.cli.action.evaluate import evaluate
from anyview.cli.action.export import export
from anyview.cli.action.find import find
from anyview.cli.action.predict import predict
from anyview.cli.action.track import track
from anyview.cli.action.train import train

app = typer.Typer(
    help="Recognise actions in video, from cameras that were not in training.", no_args_is_help=True
)
for command in (demo, track, find, train, evaluate, predict, export):
    app.command()(command)
