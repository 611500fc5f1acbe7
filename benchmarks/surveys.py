"""Whole reconstructions beside pycolmap's own SIFT pipeline, in one run, on the same cores.

    python benchmarks/surveys.py SCENES SURVEY

SCENES holds fountain-P11 and castle-P19, each with a JSON file of true cameras. SURVEY is a folder of drone
photos. Each pipeline runs as a new process, so its time includes starting Python.
"""

import argparse
import itertools
import json
import shutil
import subprocess
import sys
import tempfile
import time
import zlib  # noqa: F401  (must come before pycolmap)
from pathlib import Path

import numpy as np
import pycolmap
from scipy.spatial.transform import Rotation

SIFT = """
import pathlib, sys, pycolmap
pycolmap.logging.minloglevel = pycolmap.logging.FATAL
photos, out = map(pathlib.Path, sys.argv[1:])
(out / "sparse").mkdir(parents=True)
pycolmap.extract_features(out / "database.db", photos)
pycolmap.match_exhaustive(out / "database.db")
pycolmap.incremental_mapping(out / "database.db", photos, out / "sparse")
"""
COMMANDS = {
    "anyview": lambda photos, out: ["-m", "anyview", "reconstruct", photos, "--out", out],
    "SIFT": lambda photos, out: ["-c", SIFT, photos, out],
}


def camera_errors(model: pycolmap.Reconstruction, truth: dict) -> tuple[float, float]:
    """The median error of relative rotations, in degrees, and the RMS error of the aligned centres."""
    images = [model.images[image_id] for image_id in model.reg_image_ids()]
    frames = [
        Rotation.from_matrix(np.array(truth[image.name]["R"]).T @ image.cam_from_world().rotation.matrix())
        for image in images
    ]
    degrees = np.median([np.degrees((a.inv() * b).magnitude()) for a, b in itertools.combinations(frames, 2)])
    found = np.array([image.projection_center() for image in images])
    wanted = np.array([truth[image.name]["C"] for image in images])
    misses = pycolmap.estimate_sim3d(found, wanted) * found - wanted
    return float(degrees), float(np.sqrt((misses**2).sum(1).mean()))


def row(out: Path, truth: dict | None) -> str:
    models = [pycolmap.Reconstruction(folder) for folder in out.glob("sparse/*")]
    model = max(models, key=lambda one: one.num_reg_images())
    model.update_point_3d_errors()
    errors = "{:.3f}° | {:.3f} m".format(*camera_errors(model, truth)) if truth else " | "
    return (
        f"{model.num_reg_images()} | {model.num_points3D()} | {model.compute_mean_track_length():.2f} | "
        f"{model.compute_mean_reprojection_error():.3f} px | {errors}"
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("scenes", type=Path)
    parser.add_argument("survey", type=Path)
    parser.add_argument("--pipelines", nargs="+", default=list(COMMANDS), choices=COMMANDS)
    args = parser.parse_args()
    print("| Scene | Pipeline | Time | Placed | Points | Track | Reprojection | Rotation | Position |")
    print("|---" * 9 + "|")
    for scene in ("fountain-P11", "castle-P19", "survey"):
        with tempfile.TemporaryDirectory() as folder:
            photos, truth = args.survey, None
            if scene != "survey":
                truth = json.loads((args.scenes / f"{scene}.json").read_text())
                (photos := Path(folder, "photos")).mkdir()
                for name in truth:
                    shutil.copy(args.scenes / name, photos)
            for name in args.pipelines:
                out, start = Path(folder, name), time.perf_counter()
                subprocess.run(
                    [sys.executable, *COMMANDS[name](photos, out)], check=True, capture_output=True
                )
                print(
                    f"| {scene} | {name} | {time.perf_counter() - start:.0f} s | {row(out, truth)} |",
                    flush=True,
                )


if __name__ == "__main__":
    main()
