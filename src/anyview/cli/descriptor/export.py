from pathlib import Path
from typing import Annotated

import typer

from anyview.errors import AnyviewError, require
from anyview.storage import refuse_overwriting


def export(
    model: Annotated[str, typer.Argument(help="gift-polar, gift-dense, or a file from `anyview train`.")],
    out: Annotated[Path, typer.Option(help="The .onnx file to write.")],
) -> None:
    """Export a descriptor to ONNX, for any size of picture and any number of points."""
    if out.suffix.lower() != ".onnx":
        raise AnyviewError(f"{out}: the name must end in .onnx")
    refuse_overwriting([out], [model])
    require("export", "onnx", "onnxscript")
    from anyview.matching.features.model_files import load_model
    from anyview.training.export import export_onnx

    inputs = export_onnx(load_model(model), out)
    print(f"Wrote {out}: {', '.join(inputs)} -> descriptors")
