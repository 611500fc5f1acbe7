from pathlib import Path
from typing import Annotated

import typer

from anyview.cli.terminal import say
from anyview.errors import AnyviewError, require


def export(
    model: Annotated[str, typer.Argument(help="gift-polar, gift-1, gift-6, or a file from `anyview train`.")],
    out: Annotated[Path, typer.Option(help="The .onnx file to write.")],
) -> None:
    """Export a descriptor to ONNX, for any size of image and any number of points."""
    if out.suffix.lower() != ".onnx":
        raise AnyviewError(f"{out}: the name must end in .onnx")
    require("export", "torch", "onnx", "onnxscript")
    from anyview.training.export import export_onnx

    inputs = export_onnx(model, out)
    say(f"Wrote {out}: {', '.join(inputs)} -> descriptors")
