"""Options that several commands share."""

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
