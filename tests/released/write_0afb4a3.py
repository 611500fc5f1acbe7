"""How 0afb4a3.tar.xz was made: run this with that commit installed, in an empty folder, and pack the folder.

It stays as it is, and so names that commit's modules.
"""

import json
import os
import pickle
import shutil
import sys
from pathlib import Path

import numpy as np
import torch
from anyview.action.figures import draw_clip
from PIL import Image
from rooms import view
from skimage import data

import anyview
from anyview.cli import app
from anyview.media.video import write_video
from anyview.runs.rounds import Run


def run(command, stop_after_a_round=False):
    finish = Run.on_train_epoch_end
    if stop_after_a_round:
        Run.on_train_epoch_end = lambda self: (finish(self), sys.exit())
    try:
        app(command.split())
    except SystemExit:
        Run.on_train_epoch_end = finish


def main():
    for folder in ("photos", "joints/still", "joints/moving"):
        Path(folder).mkdir(parents=True)
    for index in range(3):
        view(index).save(f"photos/{index}.jpg", quality=85)
    picture = data.camera()[100:196, 200:296]
    Image.fromarray(picture).save("a.png")
    Image.fromarray(data.camera()[103:199, 205:301]).save("b.png")
    for index in range(2):
        for action in ("wave", "kick"):
            write_video(Path(f"clips/{action}/{index}.mp4"), draw_clip(action, "front", index), 12)
            os.utime(f"clips/{action}/{index}.mp4", (0, 0))
        for name, spread in (("still", 0.01), ("moving", 0.5)):
            rng = np.random.default_rng(index)
            np.save(f"joints/{name}/{index}.npy", rng.normal(size=(5, 3)) + rng.normal(0, spread, (9, 5, 3)))

    run("train photos --out descriptor --steps 4 --batch-size 16 --validate-every 2 --workers 0", True)
    run("action train clips --out video --steps 8 --batch-size 2 --width 8 --size 32 --frames 4", True)
    run("action train joints --out skeleton --steps 1 --batch-size 2")
    run("reconstruct photos --out collection --max-keypoints 250 --workers 1")
    run("dense a.png b.png --out flow")
    for path in (*Path("flow").glob("*.png"), Path("flow/flow.flo"), Path("skeleton/checkpoint.safetensors")):
        path.unlink()
    shutil.rmtree("skeleton/cache")

    polar, dense = (anyview.extract(picture, max_keypoints=40, model=m) for m in ("gift-polar", "gift-dense"))
    video, points = anyview.action.load_model("video"), [[30, 40], [60, 50]]
    collection = anyview.reconstruct("photos", "collection", max_keypoints=250, workers=1)
    objects = {
        "polar": polar,
        "dense": dense,
        "result": anyview.match("a.png", "b.png"),
        "flow": anyview.dense("a.png", "b.png"),
        "collection": collection,
        "progress": anyview.Progress("matches", 1, 2, None),
        "video": video,
        "prediction": anyview.action.predict(video, "clips/wave/0.mp4"),
        "layers": [anyview.nn.CameraRing(8), anyview.nn.CameraProjection(8)],
        "kornia": anyview.nn.KorniaDescriptor(polar._photo.describer._trained),
    }
    Path("objects.pickle").write_bytes(pickle.dumps(objects))
    torch.manual_seed(0)
    expected = {
        "descriptor": anyview.describe(picture, points, model="descriptor/model.safetensors").tolist(),
        "gift-polar": anyview.describe(picture, points).tolist(),
        "video": objects["prediction"].probabilities,
        "skeleton": anyview.action.predict("skeleton", "joints/moving/0.npy").probabilities,
        "pairs": list(collection.pairs.values()),
        **{
            name: {
                "weights": features.weights,
                "keypoints": features.keypoints.tolist(),
                "scales": features.scales.tolist(),
                "scores": features.scores.tolist(),
                "descriptors": features.descriptors[:3].tolist(),
            }
            for name, features in (("polar", polar), ("dense", dense))
        },
    }
    Path("expected.json").write_text(json.dumps(expected))


if __name__ == "__main__":
    main()
