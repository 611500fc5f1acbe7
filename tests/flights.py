"""Drone flights over a made-up site, as geotagged photos or straight as a sparse model.

Places are metres east, north and up from `CORNER`, along the axes of UTM zone 33N at its central meridian.
"""

import zlib  # noqa: F401  (must come before pycolmap)
from functools import cache
from types import SimpleNamespace
from typing import NamedTuple

import cv2
import numpy as np
import pycolmap
import pyproj
from PIL import ExifTags, Image
from PIL.TiffImagePlugin import IFDRational
from scipy.spatial.transform import Rotation

from anyview.media.images import Exif
from anyview.reconstruction.georeference.earth import LocalFrame
from anyview.reconstruction.job import Job
from anyview.reconstruction.options import MappingOptions
from anyview.reconstruction.sfm.bundle import bundle_adjust
from anyview.reconstruction.sparse import NO_KEYPOINT, OBSERVATION, SparseModel
from anyview.viewgraph.store.features import ImageRecord

CRS = "EPSG:32633"
CORNER = np.array([500_000.0, 5_200_000.0, 300.0])
SITE = LocalFrame(
    (*pyproj.Transformer.from_crs(CRS, 4326, always_xy=True).transform(*CORNER[:2]), 300), pyproj.CRS(CRS)
)
SIZE, FOCAL, HEIGHT = (480, 360), 388.0, 40.0  # 28 mm on 35 mm film
GROUND_PIXEL = HEIGHT / FOCAL
BUILDING = np.array([[-9.0, -5, 0], [1, 4, 7]])  # its lowest and highest corner
_TEXEL = 0.07  # metres


class Camera(NamedTuple):
    rotation: np.ndarray  # from the world to the camera
    centre: np.ndarray


def lens(k1=0.0, k2=0.0, size=SIZE):
    focal = FOCAL * size[0] / SIZE[0]
    params = [focal, size[0] / 2, size[1] / 2, k1, k2]
    return pycolmap.Camera(camera_id=1, model="RADIAL", width=size[0], height=size[1], params=params)


def flight(strips, stops, yaw=90, sway=0.3, seed=0):
    """Cameras that look straight down, along strips that run east and back. A `yaw` of 90 flies top first."""
    rng, cameras = np.random.default_rng(seed), []
    for number, north in enumerate(strips):
        for east in stops[:: -1 if number % 2 else 1]:
            turn = Rotation.from_rotvec(rng.normal(0, np.radians(sway), 3)) * Rotation.from_euler(
                "z", 180 * number - yaw, degrees=True
            )
            cameras.append(
                Camera(
                    turn.as_matrix() @ np.diag([1.0, -1, -1]),
                    np.add((east, north, HEIGHT), rng.normal(0, 0.1, 3)),
                )
            )
    return cameras


def project(camera, xyz, optics):
    """COLMAP's pixels, which are NaN outside the photo."""
    local = (np.atleast_2d(xyz) - camera.centre) @ camera.rotation.T
    pixels = optics.img_from_cam(local)
    is_inside = ((pixels > 2) & (pixels < (optics.width - 2, optics.height - 2))).all(1)
    is_inside &= np.linalg.norm(local[:, :2], axis=1) < 0.9 * local[:, 2]
    return np.where(is_inside[:, None], pixels, np.nan)


def control_list(cameras, targets, optics=None, header=CRS, positions=None, click=0.0):
    """The text of a list that marks `targets`, a mapping from names to places, and gives them `positions`."""
    rng, lines = np.random.default_rng(0), [header]
    positions = SITE.map_from_enu(np.array([*targets.values()], float)) if positions is None else positions
    for (name, place), position in zip(targets.items(), positions, strict=True):
        for index, camera in enumerate(cameras):
            pixel = project(camera, place, optics or lens())[0] - 0.5 + rng.normal(0, click, 2)
            if np.isfinite(pixel).all():
                lines.append(" ".join([*map(str, [*position, *pixel]), f"{index:03}.jpg", name]))
    return "\n".join(lines)


# Photos


@cache
def _texture():
    """(2048, 2048, 3) uint8: patches of colour at every scale."""
    rng, picture = np.random.default_rng(0), np.full((2048, 2048, 3), 120, np.uint8)
    for radius in np.sort(3 + 60 * rng.random(30_000) ** 6)[::-1]:
        shape = (
            rng.uniform(0, 2048, 2).tolist(),
            (2 * radius, radius * rng.uniform(1, 2)),
            rng.uniform(0, 180),
        )
        cv2.ellipse(picture, shape, (rng.uniform(50, 190) + rng.normal(0, 15, 3)).tolist(), -1, cv2.LINE_AA)
    grain = cv2.GaussianBlur(rng.normal(0, 40, (2048, 2048)).astype(np.float32), (0, 0), 1.5)
    return (picture + grain[..., None]).clip(0, 255).astype(np.uint8)


def colours(xyz):
    """The site's colour at (h, w, 3) places. Roofs and walls take other parts of the texture."""
    texels = (xyz[..., :2] + xyz[..., 2:] * (0.9, 1.3)) / _TEXEL + 1024
    texels[..., 1] += 97 * (texels[..., 0] // 2048)  # It repeats every 143 m, but not in line.
    return cv2.remap(_texture(), (texels % 2047).astype(np.float32), None, cv2.INTER_LINEAR)


def surface_heights(places, building=BUILDING):
    is_roof = ((places[..., :2] > building[0, :2]) & (places[..., :2] < building[1, :2])).all(-1)
    return is_roof * building[1, 2]


def render(camera, optics, building=BUILDING):
    width, height = optics.width, optics.height
    pixels = np.dstack(np.meshgrid(np.arange(2 * width) + 0.5, np.arange(2 * height) + 0.5)) / 2
    rays = (optics.cam_ray_from_img(pixels.reshape(-1, 2)) @ camera.rotation).reshape(
        2 * height, 2 * width, 3
    )
    distances = -camera.centre[2] / rays[..., 2]
    if building is not None:
        low, high = ((corner - camera.centre) / rays for corner in building)
        entry, leaving = np.minimum(low, high).max(2), np.maximum(low, high).min(2)
        distances = np.where(entry < leaving, entry, distances)
    return cv2.resize(
        colours(camera.centre + rays * distances[..., None]), (width, height), interpolation=cv2.INTER_AREA
    )


def save_photos(folder, cameras, optics=None, building=BUILDING, gains=1.0, gps_errors=0.0, xmp=""):
    """Write folder/000.jpg and on, with noise. `xmp` is attributes such as drone-dji:RtkStdLon="0.01"."""
    folder.mkdir(parents=True, exist_ok=True)
    rng, gains = np.random.default_rng(0), np.broadcast_to(gains, len(cameras))
    fixes = SITE.geodetic_from_enu(np.array([camera.centre for camera in cameras]) + gps_errors)
    for index, (camera, (longitude, latitude, altitude)) in enumerate(zip(cameras, fixes, strict=True)):
        tags = Image.Exif()
        tags.get_ifd(ExifTags.IFD.Exif)[ExifTags.Base.FocalLengthIn35mmFilm] = 28
        north, east = (
            (int(one), int(one * 60) % 60, IFDRational(round(one * 3600 % 60 * 1e5), 10**5))
            for one in (latitude, longitude)
        )
        tags.get_ifd(ExifTags.IFD.GPSInfo).update({1: "N", 2: north, 3: "E", 4: east, 6: round(altitude, 3)})
        pixels = gains[index] * render(camera, optics or lens(), building)
        picture = Image.fromarray((pixels + rng.normal(0, 1.5, pixels.shape)).clip(0, 255).astype(np.uint8))
        picture.save(
            folder / f"{index:03}.jpg", quality=93, exif=tags, xmp=f"<rdf:Description {xmp}/>".encode()
        )
    return folder


# Models without photos


def job_for(cameras, gps_errors=0.0, has_gps=True, tags=None, **options):
    """A job whose images have these cameras' fixes. `tags` maps `Exif`'s fields to one value, or a list."""
    fixes = SITE.geodetic_from_enu(np.array([camera.centre for camera in cameras]) + gps_errors)
    records = []
    for index, fix in enumerate(fixes):
        own = {
            name: np.broadcast_to(value, len(cameras))[index].item() for name, value in (tags or {}).items()
        }
        exif = Exif(1, "drone", 28, *(fix if has_gps else [np.nan] * 3))._replace(**own)
        records.append(ImageRecord(f"{index:03}.jpg", None, 0, SIZE, exif))
    graph = SimpleNamespace(images=records, settings=SimpleNamespace(seed=0, working_pixels=np.prod))
    return Job(graph, None, MappingOptions(reproducible=True, **options), None, None, None)


def sparse_model(cameras, optics=None, slope=0.0, relief=0.3, density=0.12, seed=0):
    """The true model, with noisy observations, in a frame of its own. `slope` rises northwards."""
    rng, optics = np.random.default_rng(seed), optics or lens()
    centres = np.array([camera.centre for camera in cameras])
    low, high = centres.min(0)[:2] - 25, centres.max(0)[:2] + 25
    places = rng.uniform(low, high, (int(density * np.prod(high - low)), 2))
    xyz = np.column_stack([places, slope * places[:, 1] + rng.normal(0, relief, len(places))])
    rows = []
    for image, camera in enumerate(cameras):
        pixels = project(camera, xyz, optics) + rng.normal(0, 0.15, (len(xyz), 2))
        rows += [
            (point, image, NO_KEYPOINT, pixels[point]) for point in np.flatnonzero(np.isfinite(pixels[:, 0]))
        ]
    poses = {
        image: pycolmap.Rigid3d(np.column_stack([one.rotation, -one.rotation @ one.centre]))
        for image, one in enumerate(cameras)
    }
    model = SparseModel(dict.fromkeys(poses, optics), poses, xyz, np.array(rows, OBSERVATION))
    elsewhere = pycolmap.Sim3d(0.07, pycolmap.Rotation3d(Rotation.random(rng=rng).as_quat()), [1, -2, 3])
    return model.select_observations(np.arange(len(rows))).transformed(elsewhere)


def domed(cameras, model, k1):
    """The model as it comes out when its lens is held at a wrong radial distortion."""
    wrong = SparseModel(dict.fromkeys(model.poses, lens(k1)), model.poses, model.xyz, model.observations)
    return bundle_adjust(job_for(cameras, intrinsics=lens(k1)), wrong)


def camera_errors(result, cameras):
    """The (N, 3) metres from each true camera to a georeferenced model's."""
    found = SITE.enu_from_geodetic(result.frame.geodetic_from_enu(result.model.centres()))
    return found - [cameras[image].centre for image in result.model.poses]


def tilt(result, cameras):
    """The degrees between a georeferenced model's up and the true one."""
    turns = [pose.rotation.matrix().T @ cameras[image].rotation for image, pose in result.model.poses.items()]
    return np.degrees(np.arccos(min(1, Rotation.from_matrix(turns).mean().as_matrix()[2, 2])))
