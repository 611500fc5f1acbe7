"""Options that several commands share."""

from pathlib import Path
from typing import Annotated, Literal

import typer

Device = Annotated[
    str | None, typer.Option(help="cpu, cuda or cuda:N.", show_default="a GPU when there is one")
]
Effort = Annotated[
    Literal["fast", "auto", "thorough"],
    typer.Option(help="auto tries harder only when the evidence is weak; fast never does, thorough always."),
]
Model = Annotated[
    str | None,
    typer.Option(help="A file from `anyview train`, or a shipped model's name.", show_default="gift-polar"),
]
Seed = Annotated[
    int, typer.Option(min=0, max=2**31 - 1, help="The same input and seed give the same result.")
]
Json = Annotated[bool, typer.Option("--json", help="Print the result as JSON.")]
Clips = Annotated[
    Path,
    typer.Argument(help="A CSV of clips, a folder per class, or an NTU RGB+D or Toyota Smarthome folder."),
]
ActionModelFolder = Annotated[Path, typer.Argument(help="A folder from `anyview action train`.")]
Threshold = Annotated[
    float | None,
    typer.Option(
        min=0, max=1, help="An action less probable than this is unknown.", show_default="the model's"
    ),
]
Fps = Annotated[
    float, typer.Option(min=0.01, help="Frame rate of frame folders and skeletons, which carry no times.")
]
Transform = Annotated[
    Literal["auto", "translation", "rigid", "similarity", "affine", "homography", "elastic"],
    typer.Option(help="auto takes the simplest that the matches support, short of elastic."),
]
Band = Annotated[
    int | None, typer.Option(min=1, help="The band to match, from 1. All are warped.", show_default="grey")
]
