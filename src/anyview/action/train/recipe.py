"""From labelled clips to a finished model: the input, the run, and pixels beside joints where they help."""

import sys
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from anyview.action.data.clips import Clip
from anyview.action.metrics import likeliest_is_right
from anyview.action.models.model import (
    BACKBONE_FOLDER,
    CARD_FILE,
    PARTNER_FOLDER,
    fused_logits,
    load_model,
    write_card,
)
from anyview.action.options import USUAL_FRAMES, Options
from anyview.action.train.inputs import settled
from anyview.action.train.loop import ActionRun, prepare_run
from anyview.errors import AnyviewError
from anyview.runs.rounds import Hardware, fit, refuse_others_work, stored_settings

_GOOD_ENOUGH = 0.98  # accuracy of joints alone, on the clips that each member never saw
_FEWEST_TO_JUDGE = 20  # validation clips


def _pixels_help(joints: ActionRun, pixels: ActionRun) -> bool:
    _, truth = joints.validation
    own, other = (
        run.validation_logits(load_model(run.out, device="cpu")._network) for run in (joints, pixels)
    )
    alone, fused = (float(likeliest_is_right(one, truth).mean()) for one in (own, fused_logits(own, other)))
    print(f"On the validation clips, joints get {alone:.1%}, and with pixels {fused:.1%}", file=sys.stderr)
    return fused > alone


def train(
    training: Sequence[Clip],
    validation: Sequence[Clip],
    out: Path,
    cache: Path,
    options: Options,
    hardware: Hardware,
) -> bool:
    """Train into the folder `out`, or carry on the run there. True in the leading process."""
    labels = {label for clip in (*training, *validation) for label in clip.labels}
    if len(labels) < 2 or not training:
        raise AnyviewError(
            f"training needs clips of at least 2 labels; found {len(training)} clips of {len(labels)}"
        )
    refuse_others_work(out, [CARD_FILE, BACKBONE_FOLDER, PARTNER_FOLDER])
    chosen = settled(options, training, cache, stored_settings(out))
    run = prepare_run(training, validation, out, cache, chosen, hardware)
    fit(run, run.batches, hardware)
    if chosen.input == "pose" and options.input != "pose":
        card, is_asked = load_model(out, device="cpu")._card, options.input == "fused"
        if is_asked or (
            (card.held_out_accuracy or 1) < _GOOD_ENOUGH and len(run.validation[0]) >= _FEWEST_TO_JUDGE
        ):
            chosen = replace(chosen, input="motion", frames=options.frames or USUAL_FRAMES)
            partner = prepare_run(training, validation, out / PARTNER_FOLDER, cache, chosen, hardware)
            fit(partner, partner.batches, hardware)
            if run.global_rank == partner.global_rank == 0:
                card = replace(card, fused=is_asked or _pixels_help(run, partner))
                write_card(run.network.architecture, card, out)
                print(
                    f"The model uses {'joints and pixels' if card.fused else 'joints alone'}", file=sys.stderr
                )
            return run.global_rank == partner.global_rank == 0
    return run.global_rank == 0
