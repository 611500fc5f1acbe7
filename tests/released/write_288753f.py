"""How 288753f.tar.xz was made: run this with that commit installed, in an empty folder, and pack the folder.

It stays as it is, and so names that commit's modules.
"""

import json
import pickle
import shutil
import sys
from contextlib import suppress
from pathlib import Path

import cv2
import numpy as np
import pyproj
import rasterio
import rooms
from PIL import ExifTags, Image
from skimage import data

import anyview
from anyview.action.data.figures import draw_clip
from anyview.cli import app
from anyview.media.video import write_video
from anyview.runs.rounds import Run

POINTS = [[30, 40], [60, 50]]


def run(command, stop_after_a_round=False):
    finish = Run.on_train_epoch_end
    if stop_after_a_round:
        Run.on_train_epoch_end = lambda self: (finish(self), sys.exit())
    with suppress(SystemExit):
        app(command.split())
    Run.on_train_epoch_end = finish


def write_inputs():
    for folder in ("photos", "frames"):
        Path(folder).mkdir(parents=True)
    to_degrees = pyproj.Transformer.from_crs(32633, 4326, always_xy=True)
    for index in range(4):
        east, north, height = (500_000, 5_200_000, 300) + 40 * rooms.centre(index)
        longitude, latitude = to_degrees.transform(east, north)
        exif, fix = Image.Exif(), {1: "N", 2: (latitude, 0, 0), 3: "E", 4: (longitude, 0, 0), 6: height}
        exif.get_ifd(ExifTags.IFD.GPSInfo).update(fix)
        rooms.view(index).save(f"photos/{index}.jpg", exif=exif, quality=85)
    for index, name in enumerate(("a", "b", "c")):
        Image.fromarray(data.camera()[100 + 3 * index :, 200 + 5 * index :][:96, :96]).save(
            f"frames/{name}.png"
        )
    write_video(Path("pan.mp4"), np.array([data.coffee()[100:220, 6 * n :][:, :160] for n in range(8)]), 12)
    for name, left in (("moving", 6), ("fixed", 0)):
        place = rasterio.Affine(0.5, 0, 500_000, 0, -0.5, 5_200_000)
        with rasterio.open(f"{name}.tif", "w", "GTiff", 128, 128, 1, "EPSG:32633", place, "uint8") as file:
            file.write(data.camera()[100:228, 200 + left : 328 + left], 1)
    x, y = np.meshgrid(*[np.arange(128, dtype=np.float32)] * 2)
    bent = cv2.remap(data.camera(), x + 209 + 2 * np.sin(y / 20), y + 106, cv2.INTER_CUBIC)
    Image.fromarray(bent).save("bent.png")
    for index in range(2):
        for action in ("wave", "squat"):
            write_video(Path(f"clips/{action}/{index}.mp4"), draw_clip(action, "front", index), 12)


def main():
    write_inputs()
    run("train photos --out descriptor --steps 4 --batch-size 16 --validate-every 2 --workers 0", True)
    run(
        "action train clips --out video --whole-frames --steps 8 --batch-size 2 --width 4 --frames 4",
        True,
    )
    run("action train clips --out pose --input pose --steps 1 --batch-size 2")
    Path("pose/checkpoint.safetensors").unlink()
    shutil.rmtree("pose/cache")
    run("action track clips/wave/0.mp4 --out tracks")
    run("dense frames/a.png frames/b.png --out flow")
    run("align moving.tif fixed.tif --out aligned.tif --save map.json")
    run("align bent.png fixed.tif --out unbent.png --transform elastic --save elastic.json")
    run("stack frames --out stacked --combine median")
    run("collect pan.mp4 --out pan --max-keypoints 100 --workers 1")
    shutil.rmtree("pan/cache")
    survey = anyview.reconstruct("photos", "survey", max_keypoints=300, workers=1)

    features = {
        name: anyview.extract("frames/a.png", max_keypoints=40, model=f"gift-{name}")
        for name in ("polar", "dense")
    }
    Path("features.pickle").write_bytes(pickle.dumps(features))
    expected = {
        "descriptor": anyview.describe("frames/a.png", POINTS, model="descriptor/model.safetensors").tolist(),
        "video": anyview.action.predict("video", "clips/wave/0.mp4").probabilities,
        "pose": anyview.action.predict("pose", "clips/wave/0.mp4").probabilities,
        "models": survey.models,
        "centre": anyview.locate("survey", "photos/1.jpg")[0].centre.tolist(),
        **{name: anyview.load_alignment(f"{name}.json").map(POINTS).tolist() for name in ("map", "elastic")},
    }
    for name, one in features.items():
        expected[name] = {key: getattr(one, key).tolist() for key in ("keypoints", "scales", "scores")}
        expected[name] |= {"weights": one.weights, "descriptors": one.descriptors[:3].tolist()}
    Path("expected.json").write_text(json.dumps(expected))


if __name__ == "__main__":
    main()
