"""Dense clouds and orthophotos: their time beside a peer, their accuracy, and their growth with size.

    python benchmarks/maps.py SCENES SURVEY [--only PART ...] [--peer COMMAND] [--keep FOLDER]

SCENES and SURVEY are as for surveys.py. The peer is pyOrthomosaic's `orthomosaic-3d`, best installed in an
environment of its own. The rendered flights are those of the tests. Needs psutil, and Linux.
"""

import argparse
import json
import shutil
import sys
import tempfile
import time
import zlib  # noqa: F401  (must come before pycolmap)
from pathlib import Path

import numpy as np
import pycolmap
import rasterio
from costs import ANYVIEW, run_measured
from placing import copied, true_from_model
from scipy.ndimage import minimum_filter
from scipy.spatial import KDTree
from scipy.special import erf

import anyview
from anyview.reconstruction.stereo.clouds import read_cloud

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))
import flights

TREE_METRES = 4  # above the lowest surface within 10 m


def survey(args: argparse.Namespace, folder: Path) -> None:
    ours, theirs = folder / "anyview", folder / "peer"
    runs = {ours: ([*ANYVIEW, "reconstruct", args.survey, "--out", ours], [*ANYVIEW, "orthophoto", ours])}
    if args.peer:
        runs[theirs] = ([args.peer, args.survey, "-o", theirs],)
    print("| | Time | CPU time | Peak memory | Pixel | Area | Standing over 4 m |\n" + "|---" * 7 + "|")
    for out, commands in runs.items():
        _, (seconds, cpu, gigabytes) = run_measured(*commands)
        with rasterio.open(out / "orthophoto.tif") as file:
            pixel, area = file.res[0], (file.dataset_mask() > 0).sum() * file.res[0] ** 2
        with rasterio.open(out / "dsm.tif") as file:
            heights, cell = file.read(1, masked=True).filled(np.nan), file.res[0]
        lowest = minimum_filter(np.nan_to_num(heights, nan=np.inf), round(20 / cell))
        tall = (heights - lowest > TREE_METRES).sum() * cell**2
        print(
            f"| {out.name} | {seconds:.0f} s | {cpu:.0f} s | {gigabytes:.2f} GB | {100 * pixel:.2f} cm | "
            f"{area:,.0f} m² | {tall:,.0f} m² |"
        )


def dome(_: argparse.Namespace, folder: Path) -> None:
    """Parallel cameras with ordinary GPS, through a lens whose distortion the images alone do not fix."""
    cameras, optics = (
        flights.flight(range(-35, 36, 14), range(-44, 45, 11), sway=0.1),
        flights.lens(-0.06, 0.04),
    )
    rng = np.random.default_rng(0)
    errors = rng.normal((2, -1.5, 6), (0.7, 0.7, 1.2), (len(cameras), 3))
    photos = flights.save_photos(folder / "photos", cameras, optics, gps_errors=errors)
    control = {
        f"p{n}": (east, north, 0)
        for n, (east, north) in enumerate([(-42, -33), (42, -33), (42, 33), (-42, 33), (6, 8)])
    }
    checks = {f"CHK-{n}": (*place, 0) for n, place in enumerate(rng.uniform((-42, -33), (42, 33), (24, 2)))}
    checks = {name: one for name, one in checks.items() if np.abs(one[:2]).max() > 13} | {
        "CHK-roof": (-4, 0, 7)
    }
    (folder / "wrong.txt").write_text(f"1 SIMPLE_RADIAL 480 360 {flights.FOCAL} 240 180 -0.02")
    print(f"{len(cameras)} photos, {len(checks)} check points; errors in ground pixels")
    print("| Lens | Control points | Dome | RMS horizontal | RMS vertical | Worst |\n" + "|---" * 6 + "|")
    for lens, options in (
        ("self-calibrated", {}),
        ("a wrong calibration", {"intrinsics": folder / "wrong.txt"}),
    ):
        for targets in (checks, control | checks):
            (folder / "gcp.txt").write_text(flights.control_list(cameras, targets, optics, click=0.3))
            shutil.rmtree(folder / "run/sparse", ignore_errors=True)
            result = anyview.reconstruct(
                photos, folder / "run", gcp=folder / "gcp.txt", max_keypoints=1200, **options
            )
            points = [point for point in result.control_points if point.is_check]
            figures = np.array([
                np.ptp([point.vertical_residual for point in points]),
                result.accuracy.check_horizontal,
                result.accuracy.check_vertical,
                max(point.residual for point in points),
            ])  # fmt: skip
            print(
                f"| {lens} | {len(targets) - len(checks)} |",
                *(f"{one:.2f} |" for one in figures / flights.GROUND_PIXEL),
            )


def depth_std(model: pycolmap.Reconstruction, point: pycolmap.Point3D) -> float:
    """A sparse point's standard deviation along its weakest axis, for noise as large as the mean error."""
    information = np.zeros((3, 3))
    for element in point.track.elements:
        image = model.image(element.image_id)
        ray = point.xyz - image.projection_center()
        information += (
            (np.eye(3) - np.outer(ray, ray) / (ray @ ray)) * image.camera.focal_length**2 / (ray @ ray)
        )
    return model.compute_mean_reprojection_error() / np.sqrt(np.linalg.eigvalsh(information)[0])


def fountain(args: argparse.Namespace, folder: Path) -> None:
    """A tenth of the sparse points is deleted from the model before it is densified."""
    truth, run = json.loads((args.scenes / "fountain-P11.json").read_text()), folder / "run"
    num_sparse = anyview.reconstruct(copied(args.scenes, list(truth), folder / "photos"), run).points
    similarity, model = true_from_model(run, truth)
    left_out = np.random.default_rng(0).permutation(sorted(model.point3D_ids()))[: num_sparse // 10].tolist()
    xyz = np.array([model.point3D(point).xyz for point in left_out])
    lengths = np.array([model.point3D(point).track.length() for point in left_out])
    stds = similarity.scale * np.array([depth_std(model, model.point3D(point)) for point in left_out])
    for point in left_out:
        model.delete_point3D(point)
    model.write(run / "sparse/0")
    start, cloud = time.perf_counter(), anyview.densify(run)
    seconds, dense = time.perf_counter() - start, np.concatenate([*read_cloud(cloud.ply, cloud.points)])
    distances = similarity.scale * KDTree(dense["xyz"]).query(xyz)[0]
    print(
        f"Fountain: {cloud.points:,} points, {cloud.points / num_sparse:.0f} times the sparse ones, "
        f"in {seconds:.0f} s. "
        f"Of {len(xyz)} left out, {np.mean(distances < 0.01):.1%} lie within 1 cm; "
        f"the median is {1000 * np.median(distances):.1f} mm"
    )
    print(f"Of those in 7 photos or more, {np.mean(distances[lengths >= 7] < 0.01):.1%} lie within 1 cm.")
    print(
        f"By their own noise, {erf(0.01 / stds / 2**0.5).mean():.0%} would lie within 1 cm of the true depth."
    )


def growth(_: argparse.Namespace, folder: Path) -> None:
    print(
        "| Photos | Densify | Peak memory of a process | Points | Orthophoto | Peak memory |\n"
        + "|---" * 6
        + "|"
    )
    for strips, stops in ((4, 4), (10, 16)):
        cameras, run = (
            flights.flight(14 * np.arange(strips) - 21, 11 * np.arange(stops) - 16),
            folder / f"run-{stops}",
        )
        photos = flights.save_photos(folder / f"photos-{stops}", cameras, flights.lens(size=(640, 480)))
        run_measured([*ANYVIEW, "reconstruct", photos, "--out", run, "--max-keypoints", 1000])
        assert pycolmap.Reconstruction(run / "sparse/0").num_reg_images() == len(cameras)
        (seconds, _, peak), (more, _, later_peak) = (
            run_measured([*ANYVIEW, job, run])[1] for job in ("densify", "orthophoto")
        )
        points = json.loads((run / "dense.json").read_text())["points"]
        print(
            f"| {len(cameras)} | {seconds:.0f} s | {peak:.2f} GB | {points:,} | "
            f"{more:.0f} s | {later_peak:.2f} GB |"
        )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("scenes", type=Path)
    parser.add_argument("survey", type=Path)
    parts = {part.__name__: part for part in (survey, dome, fountain, growth)}
    parser.add_argument("--only", nargs="+", default=list(parts), choices=parts)
    parser.add_argument("--peer", default=shutil.which("orthomosaic-3d"))
    parser.add_argument("--keep", type=Path, help="an empty folder in which to leave the results")
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        for name in args.only:
            (folder := (args.keep or Path(scratch)) / name).mkdir(parents=True)
            parts[name](args, folder)


if __name__ == "__main__":
    main()
