"""From labelled clips to a finished model: the input, the run, and pixels beside joints where they help."""

import logging
from dataclasses import replace
from pathlib import Path

from anyview.action.data.datasets import Split
from anyview.action.data.stored import ClipCache
from anyview.action.metrics import likeliest_is_right
from anyview.action.models.card import CARD_FILE, write_card
from anyview.action.models.frozen import BACKBONE_FILES
from anyview.action.models.model import BACKBONE_FOLDER, PARTNER_FOLDER, fused_logits, load_model
from anyview.action.options import USUAL_FRAMES, Options
from anyview.action.train.identity import TrainingSet, listing_with_lengths, read_training_set
from anyview.action.train.inputs import settled
from anyview.action.train.loop import ActionRun, prepare_run
from anyview.errors import AnyviewError
from anyview.progress import Listener
from anyview.runs.checkpoints import StoredRun
from anyview.runs.folders import RUN_FILES, RunFolder, run_folder
from anyview.runs.hardware import Hardware
from anyview.runs.rounds import fit

_SUFFICIENT_ACCURACY = 0.98  # of joints alone, on the clips that each member never saw
_MIN_VALIDATION_CLIPS = 20  # to judge whether pixels help
_CACHE_FOLDER = "cache"
_FILES = (
    *(f"{folder}{name}" for folder in ("", f"{PARTNER_FOLDER}/") for name in (*RUN_FILES, CARD_FILE)),
    *(f"{BACKBONE_FOLDER}/{name}" for name in BACKBONE_FILES),
)

_logger = logging.getLogger(__name__)


def _pixels_help(joints: ActionRun, pixels: ActionRun) -> bool:
    truth = joints.validation.truth
    own, other = (
        run.validation_logits(load_model(run.folder.path, device="cpu")._network) for run in (joints, pixels)
    )
    alone, fused = (float(likeliest_is_right(one, truth).mean()) for one in (own, fused_logits(own, other)))
    _logger.info(
        "On the validation clips, joints get %.1f%%, and with pixels %.1f%%", 100 * alone, 100 * fused
    )
    return fused > alone


def _train_in(
    folder: RunFolder, clips: TrainingSet, options: Options, hardware: Hardware, progress: Listener | None
) -> None:
    chosen = settled(options, clips, folder.stored_run(), progress)
    run = prepare_run(clips, folder, chosen, hardware, progress)
    fit(run, run.batches, hardware, progress)
    if chosen.input != "pose" or options.input == "pose":
        return
    card, is_asked = load_model(folder.path, device="cpu")._card, options.input == "fused"
    leaves_errors = (card.held_out_accuracy or 1) < _SUFFICIENT_ACCURACY
    if not (is_asked or (leaves_errors and len(run.validation.clips) >= _MIN_VALIDATION_CLIPS)):
        return
    chosen = replace(chosen, input="motion", frames=options.frames or USUAL_FRAMES)
    partner = prepare_run(clips, folder.inside(PARTNER_FOLDER), chosen, hardware, progress)
    fit(partner, partner.batches, hardware, progress)
    if hardware.is_leader:
        card = replace(card, fused=is_asked or _pixels_help(run, partner))
        write_card(run.network.architecture, card, folder.stage(CARD_FILE))
        folder.commit()
        _logger.info("The model uses %s", "joints and pixels" if card.fused else "joints alone")


def _needs_new_model(
    home: RunFolder, stored: StoredRun, clips: TrainingSet, options: Options, progress: Listener | None
) -> bool:
    chosen = settled(options, clips, stored, progress)
    identity = clips.identity(chosen)
    home.refuse_other_settings(stored, identity)
    if stored.identity.content is None:  # an earlier release began the run
        identity = replace(identity, listing=listing_with_lengths(clips, chosen, progress))
    if (partner := home.inside(PARTNER_FOLDER).stored_run()) and not partner.is_finished:
        stored = stored._replace(is_finished=False)
    return home.needs_new_model(stored, identity, "clips")


def train(
    split: Split,
    out: Path,
    cache: Path | None,
    options: Options,
    hardware: Hardware,
    progress: Listener | None = None,
) -> None:
    """Train into the folder `out`, or carry on the run there. By default the cache is in it too."""
    listed = [*split.training, *split.validation]
    labels = {label for clip in listed for label in clip.labels}
    if len(labels) < 2 or not split.training:
        raise AnyviewError(
            f"training needs clips of at least 2 labels; found {len(split.training)} clips of {len(labels)}"
        )
    backbone = [Path(options.backbone, name) for name in BACKBONE_FILES] if options.backbone else []
    inputs = [*(clip.path for clip in listed), *backbone]
    with run_folder(out, inputs, _FILES, hardware, job="action training") as home:
        stored = home.stored_run()
        clips = read_training_set(split, backbone, ClipCache(cache or out / _CACHE_FOLDER), progress)
        # This clears what a killed run left half written. Another machine may be writing there already.
        if home.transaction and clips.cache.folder.is_dir() and cache is None and hardware.machines == 1:
            home.transaction.cache(_CACHE_FOLDER)
        if stored is not None and _needs_new_model(home, stored, clips, options, progress):
            with home.replacement(clips.content, options) as folder:
                _train_in(folder, clips, options, hardware, progress)
        else:
            _train_in(home, clips, options, hardware, progress)
