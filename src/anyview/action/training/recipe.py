"""From labelled clips to a finished model: the input, the run, and pixels beside joints where they help."""

import logging
from dataclasses import replace
from pathlib import Path

import numpy as np

from anyview.action.data.clips import tracks_table
from anyview.action.data.datasets import Split
from anyview.action.data.stored import ClipCache
from anyview.action.inputs.frozen import BACKBONE_FILES
from anyview.action.inputs.poses import PoseClassifier
from anyview.action.models.card import CARD_FILE, Card, pose_threshold, read_card, write_card
from anyview.action.models.model import BACKBONE_FOLDER, PARTNER_FOLDER, fused_logits, save_model
from anyview.action.options import USUAL_FRAMES, Options
from anyview.action.training.choices import settled
from anyview.action.training.examples import fit_examples
from anyview.action.training.identity import TrainingSet, listing_with_lengths, read_training_set
from anyview.action.training.loop import ActionRun, CommitteeRun, PartnerRun, stored_logits
from anyview.action.training.preparation import Prepared, prepare
from anyview.errors import AnyviewError
from anyview.progress import Listener
from anyview.runs.checkpoints import RunIdentity, StoredRun, write_finished_run
from anyview.runs.folders import CHECKPOINT_FILE, RUN_FILES, RunFolder, run_folder
from anyview.runs.hardware import Hardware
from anyview.runs.rounds import fit, stage_history

_SUFFICIENT_ACCURACY = 0.98  # of joints alone, on held-out clips
_MIN_CLIPS_FOR_PIXELS = 200  # with fewer, too few are held out to judge whether pixels help
_CACHE_FOLDER = "cache"
_FILES = (
    *(f"{folder}{name}" for folder in ("", f"{PARTNER_FOLDER}/") for name in (*RUN_FILES, CARD_FILE)),
    *(f"{BACKBONE_FOLDER}/{name}" for name in BACKBONE_FILES),
)

_logger = logging.getLogger(__name__)


def _fit_by_example_alone(
    prepared: Prepared, logits: np.ndarray, folder: RunFolder, identity: RunIdentity
) -> None:
    stored = folder.stored_run()
    if folder.transaction is None or (stored and stored.is_finished):
        return
    threshold = pose_threshold(len(prepared.card.labels))
    card, validation = prepared.validated(logits, prepared.folds.is_tested, threshold)
    save_model(prepared.network, card, folder.stage)
    stage_history(folder, [{"step": 0, **validation.figures}])
    write_finished_run(folder.stage(CHECKPOINT_FILE), identity)
    folder.commit()
    _logger.info("From these few examples: %s", validation.summary)


def _fit(
    folder: RunFolder, clips: TrainingSet, options: Options, hardware: Hardware, progress: Listener | None
) -> Prepared:
    """Train one classifier into the folder. `options` have been through `settled`."""
    prepared, identity = prepare(clips, options, hardware.device, progress), clips.identity(options)
    if not isinstance(network := prepared.network, PoseClassifier):
        run = ActionRun(prepared, options, folder, identity)
    elif network.architecture.has_committee:
        run = CommitteeRun(prepared, fit_examples(network, prepared), options, folder, identity)
    else:
        _fit_by_example_alone(prepared, fit_examples(network, prepared), folder, identity)
        return prepared
    fit(run, run.batches(hardware.world_size), hardware, progress)
    return prepared


def _fused_card(card: Card, prepared: Prepared, folder: RunFolder, is_asked: bool) -> Card:
    """The pose model's card, made that of a fused model if that was asked for or does better."""
    joints, pixels = stored_logits(folder), stored_logits(folder.inside(PARTNER_FOLDER))
    if joints is None or pixels is None or not (is_tested := np.isfinite(joints + pixels).all(1)).any():
        return replace(card, fused=is_asked)
    alone, fused = (
        float(prepared.is_right(one)[is_tested].mean()) for one in (joints, fused_logits(joints, pixels))
    )
    words = prepared.folds.describe(prepared.clips, is_tested)
    _logger.info("Joints get %.1f%%, and with pixels %.1f%%, on %s", 100 * alone, 100 * fused, words)
    if is_asked or fused > alone:
        return replace(card, fused=True, held_out_accuracy=fused, held_out=words)
    return card


def _train_in(
    folder: RunFolder, clips: TrainingSet, options: Options, hardware: Hardware, progress: Listener | None
) -> None:
    stored = folder.stored_run()
    if stored and options.input == "pose" and read_card(folder.path / CARD_FILE)[1].fused:
        raise AnyviewError(f"{folder.path}: holds a run with other input, a fused one; choose another folder")
    chosen = settled(options, clips, stored, progress)
    prepared = _fit(folder, clips, chosen, hardware, progress)
    is_asked = options.input == "fused"
    may_help = (
        options.input == "auto"
        and len(clips.training) >= _MIN_CLIPS_FOR_PIXELS
        and prepared.network.architecture.has_committee
        and not any(tracks_table(clip.path) for clip in clips.clips)
    )
    if chosen.input != "pose" or not (is_asked or may_help):
        return
    if (
        not is_asked
        and (read_card(folder.path / CARD_FILE)[1].held_out_accuracy or 1) >= _SUFFICIENT_ACCURACY
    ):
        return
    chosen = replace(chosen, input="motion", frames=options.frames or USUAL_FRAMES)
    pixels = prepare(clips, chosen, hardware.device, progress)
    run = PartnerRun(
        replace(pixels, folds=prepared.folds),
        prepared,
        chosen,
        folder.inside(PARTNER_FOLDER),
        clips.identity(chosen),
    )
    fit(run, run.batches(hardware.world_size), hardware, progress)
    if hardware.is_leader:
        architecture, card = read_card(folder.path / CARD_FILE)
        card = _fused_card(card, prepared, folder, is_asked)
        write_card(architecture, card, folder.stage(CARD_FILE))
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


def train_split(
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
