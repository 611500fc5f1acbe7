from pathlib import Path
from typing import Annotated, Literal

import typer

from anyview.action.options import (
    MAX_CAMERAS,
    MAX_FRAMES,
    MAX_SIZE,
    MAX_WIDTH,
    InputName,
    Options,
    SmarthomeSplit,
    ViewLayerName,
)
from anyview.cli.options import Clips, Device, Fps, Seed
from anyview.cli.progress import showing_progress
from anyview.cli.terminal import say
from anyview.errors import AnyviewError, require


def train(
    clips: Clips,
    out: Annotated[Path, typer.Option(help="Folder for the model. Run the same command again to resume.")],
    view_layer: Annotated[
        ViewLayerName, typer.Option(help="Our ring of cameras, the published layer, or none.")
    ] = Options.view_layer,
    cameras: Annotated[
        int | None,
        typer.Option(min=1, max=MAX_CAMERAS, help="Virtual cameras.", show_default="ring 8, paper 3"),
    ] = None,
    after_block: Annotated[
        int, typer.Option(min=1, max=5, help="Where the view layer sits.")
    ] = Options.after_block,
    depth: Annotated[Literal["10", "18", "34", "50"], typer.Option(help="Of the ResNet.")] = "10",
    width: Annotated[
        int, typer.Option(min=4, max=MAX_WIDTH, help="Channels of block 1; a standard ResNet has 64.")
    ] = Options.width,
    backbone: Annotated[
        str | None,
        typer.Option(help="A pretrained timm ResNet or DINOv2: its Hugging Face name, or a folder."),
    ] = None,
    cues: Annotated[
        InputName,
        typer.Option("--input", help="pose is joints; motion and colour are pixels; fused is both."),
    ] = Options.input,
    whole_frames: Annotated[
        bool,
        typer.Option("--whole-frames", help="Show a pixel model everything, and not each person's crop."),
    ] = False,
    size: Annotated[
        int | None,
        typer.Option(
            min=32,
            max=MAX_SIZE,
            help="Pixels a side.",
            show_default="the clips', up to 96; 112 with a backbone",
        ),
    ] = None,
    frames: Annotated[
        int | None,
        typer.Option(min=2, max=MAX_FRAMES, help="Sampled from each clip.", show_default="12; pose 24"),
    ] = None,
    mirror: Annotated[
        bool, typer.Option(help="Turn this off if labels tell left from right.")
    ] = Options.mirror,
    steps: Annotated[
        int | None,
        typer.Option(
            min=1,
            help="Of gradient descent. Up to five clips a class of people need none.",
            show_default="by the number of clips",
        ),
    ] = None,
    batch_size: Annotated[
        int, typer.Option(min=2, help="Clips a step, over all processes.")
    ] = Options.batch_size,
    consistency_weight: Annotated[
        float, typer.Option(min=0, help="The published layer's 3-D loss.")
    ] = Options.consistency_weight,
    spread_weight: Annotated[
        float, typer.Option(min=0, help="The published layer's camera loss.")
    ] = Options.spread_weight,
    split: Annotated[SmarthomeSplit, typer.Option(help="Toyota Smarthome's cross-view split.")] = "cv2",
    cache: Annotated[
        Path | None,
        typer.Option(help="Folder for decoded clips; runs can share it.", show_default="OUT/cache"),
    ] = None,
    workers: Annotated[int, typer.Option(min=0, help="Processes that read the cache.")] = 0,
    processes: Annotated[int, typer.Option(min=1, help="Training processes, or GPUs, on each machine.")] = 1,
    machines: Annotated[
        int, typer.Option(min=1, help="Set MASTER_ADDR, MASTER_PORT and NODE_RANK on each.")
    ] = 1,
    fps: Fps = Options.fps,
    seed: Seed = 0,
    device: Device = None,
) -> None:
    """Train a classifier on labelled clips or skeletons."""
    require("action", "torch", "lightning", "av")
    from anyview.action.data.datasets import find_clips
    from anyview.action.training import recipe
    from anyview.devices import choose_device
    from anyview.runs.hardware import Hardware

    hardware = Hardware(choose_device(device), workers, processes, machines)
    found = find_clips(clips, split)
    if not found.training:
        raise AnyviewError(f"{clips}: holds no clips from this split's training cameras")
    options = Options(
        view_layer=view_layer,
        cameras=cameras,
        after_block=after_block,
        depth=int(depth),
        width=width,
        backbone=backbone,
        input=cues,
        whole_frames=whole_frames,
        size=size,
        frames=frames,
        mirror=mirror,
        steps=steps,
        batch_size=batch_size,
        consistency_weight=consistency_weight,
        spread_weight=spread_weight,
        fps=fps,
        seed=seed,
    )
    with showing_progress() as progress:
        recipe.train_split(found, out, cache, options, hardware, progress if hardware.is_leader else None)
    if hardware.is_leader:
        say(out)
