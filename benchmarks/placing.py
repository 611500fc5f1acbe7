"""Control points, `locate` and video, each against known cameras.

    python benchmarks/placing.py SCENES PHOTOS [--only control locate video]

SCENES is as for surveys.py. PHOTOS gives the strangers for `locate`, and the walls of the rendered walk.
"""

import argparse
import json
import runpy
import shutil
import tempfile
import time
import zlib  # noqa: F401  (must come before pycolmap)
from pathlib import Path

import cv2
import numpy as np
import pycolmap
from scipy.spatial.transform import Rotation

import anyview
from anyview.media.video import write_video
from anyview.reconstruction.locate.locator import Locator

ROOMS = runpy.run_path(str(Path(__file__).parents[1] / "tests/rooms.py"))
CLICK = 0.3  # pixels of noise in a mark


def copied(scenes: Path, names: list[str], folder: Path) -> Path:
    folder.mkdir()
    for name in names:
        shutil.copy(scenes / name, folder)
    return folder


def true_from_model(run: Path, truth: dict) -> tuple[pycolmap.Sim3d, pycolmap.Reconstruction]:
    """By the cameras' centres and a step along each one's axes: centres on an arc hardly fix a rotation."""
    model = pycolmap.Reconstruction(run / "sparse/0")
    images = list(model.images.values())
    found = np.array([image.projection_center() for image in images])
    wanted = np.array([truth[image.name]["C"] for image in images])
    step = 1 / pycolmap.estimate_sim3d(found, wanted).scale
    found = found[:, None] + step * np.array([one.cam_from_world().rotation.matrix() for one in images])
    wanted = wanted[:, None] + np.array([truth[one.name]["R"] for one in images])
    return pycolmap.estimate_sim3d(found.reshape(-1, 3), wanted.reshape(-1, 3)), model


def control(scenes: Path, _: Path, folder: Path) -> None:
    """Eight places on the fountain, projected through the true cameras."""
    truth, rng = json.loads((scenes / "fountain-P11.json").read_text()), np.random.default_rng(0)
    photos, run = copied(scenes, list(truth), folder / "photos"), folder / "run"
    anyview.reconstruct(photos, run)
    fit, model = true_from_model(run, truth)
    places = fit * np.array([point.xyz for point in model.points3D.values() if point.track.length() > 5])
    lines, size = ["EPSG:32632"], cv2.imread(str(photos / next(iter(truth)))).shape[1::-1]
    for number, place in enumerate(rng.choice(places, 8, replace=False)):
        east, north, height = place * (1, -1, -1) + (500_000, 5_200_000, 400)  # the truth's z points down
        for name, camera in truth.items():
            seen = np.array(camera["K"]) @ np.array(camera["R"]) @ (place - camera["C"])
            x, y = seen[:2] / seen[2] + rng.normal(0, CLICK, 2)
            lines += [f"{east} {north} {height} {x} {y} {name} p{number}"] * bool(
                0 < x < size[0] and 0 < y < size[1]
            )
    (folder / "gcp_list.txt").write_text("\n".join(lines))
    points = anyview.reconstruct(photos, run, gcp=folder / "gcp_list.txt").control_points
    print("Control points, left out, in mm:", *(f"{1000 * point.left_out_residual:.1f}" for point in points))


def locate(scenes: Path, strangers: Path, folder: Path) -> None:
    """Every third photo is left out, turned by any angle about its middle, and cropped to half each way."""
    rng = np.random.default_rng(0)
    for scene in ("fountain-P11", "castle-P19"):
        truth, run = json.loads((scenes / f"{scene}.json").read_text()), folder / f"{scene}-run"
        left_out = sorted(truth)[1::3]
        anyview.reconstruct(copied(scenes, sorted(truth.keys() - left_out), folder / scene), run)
        fit, locator, rows = true_from_model(run, truth)[0], Locator(run, "cpu", 0), []
        for name in left_out * 3:
            pixels, degrees = cv2.imread(str(scenes / name)), rng.uniform(0, 360)
            size = np.array(pixels.shape[1::-1])
            warp = cv2.getRotationMatrix2D(((size - 1) / 2).tolist(), degrees, 1)
            warp[:, 2] -= (size - size // 2) / 2
            cv2.imwrite(
                str(folder / "query.jpg"), cv2.warpAffine(pixels, warp, size // 2, flags=cv2.INTER_CUBIC)
            )
            start, found = time.perf_counter(), locator.locate(folder / "query.jpg")
            rows.append([np.inf, np.inf, time.perf_counter() - start])
            if found.located:
                true = Rotation.from_euler("z", -degrees, degrees=True).as_matrix() @ truth[name]["R"]
                error = Rotation.from_matrix(found.rotation @ fit.rotation.matrix().T @ true.T).magnitude()
                rows[-1][:2] = np.degrees(error), np.linalg.norm(fit * found.centre - truth[name]["C"])
        angles, metres, seconds = np.transpose(rows)
        placed = sum(locator.locate(path).located for path in sorted(strangers.glob("*.jpg"))[::35])
        print(
            f"{scene}: {((angles < 0.5) & (metres < 0.1)).sum()} of {len(rows)} within 0.5° and 10 cm; "
            "medians "
            f"{np.median(angles):.2f}°, {np.median(metres):.3f} m, {np.median(seconds):.1f} s; worst "
            f"{angles.max():.2f}°, {metres.max():.3f} m, {seconds.max():.1f} s; strangers placed: {placed}"
        )


def video(_: Path, photos: Path, folder: Path) -> None:
    """Once round a room, looking across it, with every third frame blurred."""
    walls = [cv2.resize(cv2.imread(str(path)), (768, 768)) for path in sorted(photos.glob("kodak*"))[:24]]
    walls = [
        np.vstack([np.hstack(walls[n : n + 2]), np.hstack(walls[n + 2 : n + 4])]) for n in range(0, 24, 4)
    ]
    angles, rays, frames = np.linspace(0, 2 * np.pi, 200), ROOMS["rays"]((640, 480)), []
    turns = [ROOMS["level_camera"](angle + 2.6) for angle in angles]
    for number, angle in enumerate(angles):
        place = 0.6 * np.cos(angle), 0.6 * np.sin(angle), 0.05 * np.sin(9 * angle)
        frame = ROOMS["hall"](turns[number], place, rays, walls)
        frames.append(frame if number % 3 else cv2.blur(frame, (9, 1)))
    write_video(folder / "walk.mp4", np.array(frames), 25)
    start, result = time.perf_counter(), anyview.reconstruct(folder / "walk.mp4", folder / "run")
    model = pycolmap.Reconstruction(folder / "run/sparse/0")
    error = ROOMS["rotation_error"](model, lambda name: turns[int(name[6:12])])
    print(
        f"Video: models of {[*map(len, result.models)]} frames, {len(result.left_out)} left out, "
        f"worst rotation {error:.2f}°, {time.perf_counter() - start:.0f} s"
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("scenes", type=Path)
    parser.add_argument("photos", type=Path)
    parts = {part.__name__: part for part in (control, locate, video)}
    parser.add_argument("--only", nargs="+", default=list(parts), choices=parts)
    args = parser.parse_args()
    for name in args.only:
        with tempfile.TemporaryDirectory() as folder:
            parts[name](args.scenes, args.photos, Path(folder))


if __name__ == "__main__":
    main()
