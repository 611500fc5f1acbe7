"""Reconstruct scenes with true cameras, beside pycolmap's own SIFT pipeline.

    python benchmarks/scenes.py SCENES PHOTOS

SCENES holds fountain-P11 and castle-P19, each with a JSON file of cameras. PHOTOS supplies a drone survey
and unrelated ones. Neither pipeline is told the cameras' intrinsics.
"""

import argparse
import itertools
import json
import shutil
import tempfile
import time
import zlib  # noqa: F401  (must come before pycolmap)
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pycolmap
from PIL import Image
from scipy.spatial.transform import Rotation

import anyview

SCENES = ("fountain-P11", "castle-P19")
CLOSE_UP_EVERY, CLOSE_UPS_A_PHOTO, CLOSE_UP_DEGREES = 3, 3, 5
OUTLIERS, SURVEY_PHOTOS = 15, 20


class Shot(NamedTuple):
    name: str
    picture: Image.Image
    rotation: Rotation  # from the world to the camera
    intrinsics: np.ndarray | None = None


def originals(folder: Path, scene: str) -> list[Shot]:
    cameras = json.loads((folder / f"{scene}.json").read_text())
    return [
        Shot(name, Image.open(folder / name), Rotation.from_matrix(camera["R"]), np.array(camera["K"]))
        for name, camera in cameras.items()
    ]


def turned(shot: Shot, rng: np.random.Generator) -> Shot:
    degrees = 90 * int(rng.integers(4))
    turn = Rotation.from_euler("z", -degrees, degrees=True)
    return Shot(shot.name, shot.picture.rotate(degrees, expand=True), turn * shot.rotation)


def close_ups(shot: Shot, rng: np.random.Generator) -> Iterator[Shot]:
    """Crops of the picture's middle part, enlarged to its size. Their true camera looks at their centre."""
    size = np.array(shot.picture.size)
    for index in range(CLOSE_UPS_A_PHOTO):
        centre, half = size * rng.uniform(0.25, 0.75, 2), size / rng.uniform(3, 6) / 2
        crop = shot.picture.resize(shot.picture.size, Image.BICUBIC, (*(centre - half), *(centre + half)))
        aim = Rotation.align_vectors([0, 0, 1], np.linalg.solve(shot.intrinsics, [*centre, 1]))[0]
        yield turned(Shot(f"close-{index}-{shot.name}", crop, aim * shot.rotation), rng)


def cases(folder: Path, rng: np.random.Generator) -> Iterator[tuple[str, list[Shot]]]:
    for scene in SCENES:
        shots = originals(folder, scene)
        yield scene, shots
        yield f"{scene}, turned", [turned(shot, rng) for shot in shots]
        # A close-up's own photo is left out, so that each must be matched across a baseline.
        wide = [shot for index, shot in enumerate(shots) if index % CLOSE_UP_EVERY != 1]
        near = [crop for shot in shots[1::CLOSE_UP_EVERY] for crop in close_ups(shot, rng)]
        yield f"{scene}, {len(wide)} wide and {len(near)} close-ups", wide + near
    shots = originals(folder, SCENES[0])
    near = [next(close_ups(shot, rng)) for index, shot in enumerate(shots) if index % CLOSE_UP_EVERY]
    wide = shots[::CLOSE_UP_EVERY]
    yield f"{SCENES[0]}, {len(wide)} wide and {len(near)} close-ups", wide + near


def ours(photos: Path, out: Path) -> list[pycolmap.Reconstruction]:
    count = len(anyview.reconstruct(photos, out).models)
    return [pycolmap.Reconstruction(out / "sparse" / str(index)) for index in range(count)]


def sift(photos: Path, out: Path) -> list[pycolmap.Reconstruction]:
    out.mkdir()
    pycolmap.extract_features(out / "database.db", photos)
    pycolmap.match_exhaustive(out / "database.db")
    return list(pycolmap.incremental_mapping(out / "database.db", photos, out).values())


def scores(models: list[pycolmap.Reconstruction], shots: list[Shot]) -> str:
    if not models:
        return f"0 of {len(shots)} | | | |"
    model, truth = max(models, key=lambda model: model.num_reg_images()), {s.name: s.rotation for s in shots}
    images = [model.images[image_id] for image_id in model.reg_image_ids()]
    # Each photo's own idea of how the model's frame lies in the world. Their differences are the errors.
    frames = {
        image.name: truth[image.name].inv() * Rotation.from_matrix(image.cam_from_world().rotation.matrix())
        for image in images
    }
    wide = [frame for name, frame in frames.items() if not name.startswith("close")]
    errors = [np.degrees((a.inv() * b).magnitude()) for a, b in itertools.combinations(wide, 2)]
    usual = Rotation.concatenate(wide).mean().inv()
    near = [np.degrees((usual * f).magnitude()) for name, f in frames.items() if name.startswith("close")]
    placed = f"{sum(error < CLOSE_UP_DEGREES for error in near)} of {len(near)}" if near else ""
    return f"{len(images)} of {len(shots)} | {placed} | {model.num_points3D()} | {np.median(errors):.2f}° |"


def mixed(subjects: dict[str, list[Path]]) -> None:
    subject = {path.name: name for name, paths in subjects.items() for path in paths}
    with tempfile.TemporaryDirectory() as folder:
        (photos := Path(folder, "photos")).mkdir()
        for path in itertools.chain(*subjects.values()):
            shutil.copy(path, photos)
        result = anyview.reconstruct(photos, Path(folder, "out"))

    across = {pair: count for pair, count in result.pairs.items() if subject[pair[0]] != subject[pair[1]]}
    links = {pair: count for pair, count in across.items() if count}
    print(f"Mixed, {len(subject)} photos: {len(links)} of {len(across)} pairs across subjects link", links)
    for names in result.models:
        print(f"A model of {len(names)} photos, from", sorted({subject[name] for name in names}))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("scenes", type=Path)
    parser.add_argument("photos", type=Path)
    parser.add_argument("--seed", type=int, default=0)
    args = parser.parse_args()
    pycolmap.logging.minloglevel = pycolmap.logging.FATAL
    rng = np.random.default_rng(args.seed)
    print(f"| Scene | Pipeline | Registered | Close-ups within {CLOSE_UP_DEGREES}° | Points | Error | Time |")
    print("|" + "---|" * 7)
    for case, shots in cases(args.scenes, rng):
        with tempfile.TemporaryDirectory() as folder:
            (photos := Path(folder, "photos")).mkdir()
            for shot in shots:
                shot.picture.save(photos / shot.name, quality=97)
            for name, pipeline in (("anyview", ours), ("SIFT", sift)):
                start = time.perf_counter()
                models = pipeline(photos, Path(folder, name))
                seconds = time.perf_counter() - start
                print(f"| {case} | {name} | {scores(models, shots)} {seconds:.0f} s |", flush=True)
    # The fountain stands in the castle's courtyard, so those two rightly give one model.
    outliers = rng.choice(sorted(args.photos.glob("coco*.jpg")), OUTLIERS, replace=False)
    mixed(
        {
            SCENES[0]: sorted(args.scenes.glob(f"{SCENES[0]}*.jpg")),
            "survey": sorted(args.photos.glob("drone*.jpg"))[:SURVEY_PHOTOS],
            **{path.name: [path] for path in outliers},
        }
    )


if __name__ == "__main__":
    main()
