"""Registration beside its usual tools.

    python benchmarks/registration.py DATA [--only PART ...] [--no-peers]

DATA holds slides/, photos/ and real/. The peers are itk-elastix, scikit-image, pystackreg and astroalign.
"""

import argparse
import itertools
import json
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import cv2
import numpy as np
import registration_peers as peers
import tifffile
from costs import ANYVIEW, Cost, run_measured

import anyview
from anyview.registration.geometry.transforms import fit_transform, image_corners, transform_points

RNG = np.random.default_rng(0)


def motion(size, degrees: float, shift=(0, 0)) -> np.ndarray:
    matrix = np.vstack(
        [cv2.getRotationMatrix2D(((size[0] - 1) / 2, (size[1] - 1) / 2), degrees, 1), [0, 0, 1]]
    )
    matrix[:2, 2] += shift
    return matrix


def seen(scene: np.ndarray, to_scene: np.ndarray, size, noise: float) -> np.ndarray:
    """The scene has twice the resolution, so that no picture is favoured by being its plain copy."""
    fine = np.array([[2, 0, 0.5], [0, 2, 0.5], [0, 0, 1]])
    flags = cv2.INTER_CUBIC | cv2.WARP_INVERSE_MAP
    large = cv2.warpPerspective(
        np.float32(scene), fine @ to_scene @ np.linalg.inv(fine), np.multiply(size, 2), flags=flags
    )
    small = cv2.resize(large, size, interpolation=cv2.INTER_AREA)
    return np.rint(small + RNG.normal(0, noise, small.shape)).clip(0, 255).astype(np.uint8)


def worst(found: np.ndarray | None, true: np.ndarray, size) -> float:
    """At the picture's corners."""
    return (
        np.inf
        if found is None
        else np.linalg.norm(
            transform_points(found, image_corners(size)) - transform_points(true, image_corners(size)), axis=1
        ).max()
    )


def compare(title: str, methods: dict[str, Callable], cases: list, error: Callable, args) -> None:
    for name, method in methods.items():
        if name.startswith("anyview") or not args.no_peers:
            start = time.perf_counter()
            errors = [error(method(*case[:2]), *case) for case in cases]
            seconds = (time.perf_counter() - start) / len(cases)
            print(
                f"| {title} | {name} | {np.median(errors):.3f} | {np.max(errors):.3f} | {seconds:.1f} s |",
                flush=True,
            )


def slides(args, _: Path) -> None:
    def load(path: Path) -> tuple[np.ndarray, np.ndarray]:
        return cv2.imread(str(path))[..., ::-1], np.loadtxt(
            path.with_suffix(".csv"), delimiter=",", skiprows=1
        )

    def ours(transform: str) -> Callable:
        return lambda *pair: found.unmap if (found := anyview.align(*pair, transform)).verified else None

    def error(unmap, moving, fixed, here, there) -> float:
        return np.inf if unmap is None else np.median(np.linalg.norm(unmap(there) - here, axis=1))

    upright = [
        (a[0], b[0], a[1], b[1])
        for a, b in itertools.combinations(map(load, sorted(args.data.glob("slides/*.jpg"))), 2)
    ]
    turned = []
    for moving, fixed, here, there in upright:
        warp = motion((1120, 1120), RNG.uniform(0, 360)) @ [[-1, 0, 1005], [0, 1, 230], [0, 0, 1]]
        paper = np.median(moving[:8], (0, 1)).tolist()
        turned.append(
            (
                cv2.warpAffine(moving, warp[:2], (1120, 1120), flags=cv2.INTER_CUBIC, borderValue=paper),
                fixed,
                transform_points(warp, here),
                there,
            )
        )
    methods = {
        "anyview, elastic": ours("elastic"),
        "anyview, auto": ours("auto"),
        "elastix": peers.elastix,
    }
    compare("Slides", methods, upright, error, args)
    compare("Slides, turned and mirrored", methods, turned, error, args)


def scenes(args) -> list[np.ndarray]:
    return [
        cv2.resize(cv2.imread(str(path), 0), (1500, 1200), interpolation=cv2.INTER_CUBIC)
        for path in sorted(args.data.glob("photos/kodak*"))
    ]


def shifts(args, _: Path) -> None:
    size, middle = (480, 360), motion((0, 0), 0, (135, 120))
    for title, kind, degrees in (
        ("Shifts", "translation", 0),
        ("Turns to 5°", "rigid", 5),
        ("Any turn", "rigid", 180),
    ):
        cases = []
        for scene in scenes(args)[:12]:
            true = motion(size, RNG.uniform(-degrees, degrees), RNG.uniform(-15, 15, 2))
            cases.append((seen(scene, middle @ true, size, 8), seen(scene, middle, size, 8), true))
        methods = {
            f"anyview, {kind}": lambda *pair, kind=kind: anyview.align(*pair, kind).matrix,
            "anyview, auto": lambda *pair: anyview.align(*pair).matrix,
            "pystackreg": lambda *pair, kind=kind: peers.stackreg(*pair, kind),
        } | ({} if degrees else {"scikit-image": peers.phase_correlation})
        compare(title, methods, cases, lambda found, *case: worst(found, case[2], size), args)


def sky(stars: np.ndarray, peaks: np.ndarray, size) -> np.ndarray:
    across, down = (
        np.exp(-0.5 * ((np.arange(side) - stars[:, [n]]) / 1.6) ** 2) for n, side in enumerate(size)
    )
    return ((down.T * peaks) @ across + RNG.normal(1000, 12, size[::-1])).astype(np.uint16)


def stars(args, _: Path) -> None:
    size = (640, 480)
    for count in (12, 50, 500):
        cases = []
        for _ in range(10):
            places, peaks = RNG.uniform(0, size, (count, 2)), 300 * 40 ** RNG.random(count)
            true = motion(size, RNG.uniform(0, 360), RNG.uniform(-15, 15, 2))
            cases.append((sky(places, peaks, size), sky(transform_points(true, places), peaks, size), true))
        methods = {"anyview": lambda *pair: anyview.align(*pair).matrix, "astroalign": peers.astro_align}
        compare(f"{count} stars", methods, cases, lambda found, *case: worst(found, case[2], size), args)


def command(*arguments) -> tuple[dict, Cost]:
    printed, cost = run_measured([*ANYVIEW, *arguments, "--json"])
    return json.loads(printed), cost


def stack(args, folder: Path) -> None:
    size, scene, walk = (480, 360), scenes(args)[5], np.cumsum(RNG.normal(0, (0.4, 2, 2), (200, 3)), axis=0)
    truths = [motion(size, step[0], step[1:]) for step in walk - walk[0]]
    for count in (40, 200):
        (frames := folder / str(count)).mkdir()
        for index, true in enumerate(truths[:count]):
            cv2.imwrite(
                str(frames / f"{index}.png"), seen(scene, motion((0, 0), 0, (135, 120)) @ true, size, 8)
            )
        result, cost = command("stack", frames, "--out", folder / f"out{count}", "--combine", "median")
        errors = [worst(np.array(result["matrices"][f"{n}.png"]), truths[n], size) for n in range(count)]
        print(
            f"Stack of {count}: the last frame is {errors[-1]:.3f} px off, "
            f"and the worst {max(errors):.3f}; {cost}"
        )


def mosaic(args, folder: Path) -> None:
    paths, side, truths = sorted(args.data.glob("photos/kodak*"))[:16], 400, {}
    scene = np.vstack(
        [
            np.hstack(
                [
                    cv2.resize(cv2.imread(str(p)), (1150, 1150), interpolation=cv2.INTER_CUBIC)
                    for p in paths[n::4]
                ]
            )
            for n in range(4)
        ]
    )
    (tiles := folder / "tiles").mkdir()
    for name, place in zip(RNG.permutation(36), itertools.product(range(6), repeat=2), strict=True):
        true = motion(
            (side, side), 90 * RNG.integers(4) + RNG.uniform(-3, 3), 100 + 0.85 * side * np.array(place)
        )
        cv2.imwrite(str(tiles / f"{name}.png"), seen(scene * RNG.uniform(0.8, 1), true, (side, side), 2))
        truths[f"{name}.png"] = true

    def report(name: str, matrices: dict, cost: str) -> None:
        placed = {key: np.array(matrix) for key, matrix in matrices.items() if matrix is not None}
        error = np.inf
        if placed:
            found, true = (
                np.vstack([transform_points(one[key], image_corners((side, side))) for key in placed])
                for one in (placed, truths)
            )
            error = np.linalg.norm(
                transform_points(fit_transform("similarity", found, true, False), found) - true, axis=1
            ).max()
        print(f"Mosaic, {name}: {len(placed)} of 36 placed, the worst corner {error:.2f} px off; {cost}")

    result, cost = command("mosaic", tiles, "--out", folder / "mosaic.png")
    report("anyview", result["matrices"], cost)
    if not args.no_peers:
        start, found = time.perf_counter(), peers.stitcher(sorted(tiles.iterdir()))
        report("OpenCV's Stitcher", found, f"{time.perf_counter() - start:.0f} s")


def stage(args, folder: Path) -> None:
    """Scans of 40 and 400 tiles of 512 px, with a stage's jitter and no positions, in order and shuffled."""
    side, step = 512, 456
    specimen = np.zeros((20 * step + 100,) * 2, np.float32)
    for grain in (3, 8, 24):
        noise = RNG.standard_normal((len(specimen) // grain,) * 2, np.float32)
        specimen += cv2.resize(noise, specimen.shape, interpolation=cv2.INTER_CUBIC)
    for order, (columns, rows) in itertools.product(("in order", "shuffled"), ((8, 5), (20, 20))):
        corners = (
            10
            + step * np.indices((columns, rows)).T.reshape(-1, 2)
            + RNG.integers(-5, 6, (columns * rows, 2))
        )
        corners = RNG.permutation(corners) if order == "shuffled" else corners
        (tiles := folder / f"{order} {len(corners)}").mkdir()
        for index, (x, y) in enumerate(corners):
            light = 1000 + 150 * specimen[y : y + side, x : x + side]
            tifffile.imwrite(tiles / f"{index:03}.tif", RNG.poisson(light.clip(0)).astype(np.uint16))
        result, cost = command("mosaic", tiles, "--out", folder / "scan.tif")
        offsets = np.array(list(result["matrices"].values()))[:, :2, 2] - corners
        error = np.abs(offsets - np.median(offsets, 0)).max()
        print(f"{len(corners)} tiles, {order}: the worst is {error:.2f} px off; {cost}")


def real(args, folder: Path) -> None:
    """Times in one process, after a first run of each that loads its libraries."""

    def seconds(work: Callable[[Path], object]) -> float:
        work(Path(tempfile.mkdtemp(dir=folder)))
        start = time.perf_counter()
        work(Path(tempfile.mkdtemp(dir=folder)))
        return time.perf_counter() - start

    movie, circle = args.data / "real/stacks/calcium.tif", args.data / "real/circles/parrington"
    ours = seconds(lambda out: anyview.stack(movie, out, combine="mean"))
    print(
        f"The calcium stack: {ours:.2f} s; pystackreg {seconds(lambda _: peers.stackreg_movie(movie)):.2f} s"
    )
    ours = seconds(lambda out: anyview.mosaic(circle, out / "circle.jpg"))
    print(f"The circle: {ours:.2f} s; OpenCV's Stitcher {seconds(lambda _: peers.panorama(circle)):.2f} s")


def rasters(args, folder: Path) -> None:
    """The moving raster is turned by 2 degrees and shifted. Both claim the same place, at 0.5 m a pixel."""
    import rasterio

    side, paths = 20_000, sorted(args.data.glob("photos/*.jpg"))
    ground = np.vstack(
        [
            np.hstack([cv2.resize(cv2.imread(str(p), 0), (512, 512)) for p in paths[n:400:20]])
            for n in range(20)
        ]
    )
    true, place = motion((side, side), 2, (37.3, -21.6)), rasterio.Affine(0.5, 0, 500_000, 0, -0.5, 5_200_000)
    for name, matrix in (("moving", true), ("fixed", np.eye(3))):
        options = {"tiled": True, "compress": "zstd", "zstd_level": 1, "predictor": 2, "bigtiff": "yes"}
        with rasterio.open(
            folder / f"{name}.tif", "w", "GTiff", side, side, 4, "EPSG:32633", place, "uint16", **options
        ) as file:
            for top in range(0, side, 1024):
                warp = (np.diag([0.5, 0.5, 1]) @ matrix @ motion((0, 0), 0, (0, top)))[:2]
                strip = cv2.warpAffine(
                    ground, warp, (side, min(1024, side - top)), flags=cv2.INTER_CUBIC | cv2.WARP_INVERSE_MAP
                )
                file.write(
                    strip * np.uint16([10, 20, 30, 40])[:, None, None],
                    window=((top, top + len(strip)), (0, side)),
                )
    result, cost = command("align", folder / "moving.tif", folder / "fixed.tif", "--out", folder / "out.tif")
    with rasterio.open(folder / "out.tif") as out, rasterio.open(folder / "fixed.tif") as fixed:
        parts = [one.read(window=((15_000, 16_000), (3000, 4000))).astype(float) for one in (out, fixed)]
        is_placed = (out.crs, out.transform, out.dtypes) == (fixed.crs, fixed.transform, fixed.dtypes)
    print(
        f"Rasters: {result['transform']}, "
        f"{worst(np.array(result['matrix']), true, (side, side)):.3f} px off; "
        f"the same georeferencing: {is_placed}; "
        f"a window differs by {np.abs(parts[0] - parts[1]).mean() / parts[1].std():.1%}; {cost}"
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parts = {part.__name__: part for part in (slides, shifts, stars, stack, mosaic, stage, real, rasters)}
    parser.add_argument("data", type=Path)
    parser.add_argument("--only", nargs="+", default=list(parts), choices=parts)
    parser.add_argument("--no-peers", action="store_true")
    args = parser.parse_args()
    print("| Case | Method | Median error | Worst | Time |\n|---|---|---|---|---|")
    for name in args.only:
        RNG.bit_generator.state = np.random.default_rng(0).bit_generator.state
        with tempfile.TemporaryDirectory() as folder:
            parts[name](args, Path(folder))


if __name__ == "__main__":
    main()
