"""Writing COLMAP's binary model and PLY files, so that a full disk is noticed.

COLMAP ignores the errors of its output streams, and leaves a file cut short. Both formats have records of
fixed size, so each file's length is compared with the length that its content must have.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import pycolmap

from anyview.errors import WriteError

# The sizes in bytes of COLMAP's records, without their parts of variable length.
_COUNT = 8  # starts each file
_RIG = 16  # with one sensor
_CAMERA = 24
_CAMERA_PARAMETER = 8
_FRAME = 84  # with one image
_IMAGE = 73  # with the NUL that ends its name
_POINT2D = 24
_POINT3D = 51
_TRACK_ELEMENT = 8
_PLY_VERTEX = 15
_PLY_END_OF_HEADER = b"end_header\n"
_PLY_MAX_HEADER = 1000


def write_binary_model(reconstruction: pycolmap.Reconstruction, folder: Path) -> None:
    """Write cameras.bin, images.bin, points3D.bin, rigs.bin and frames.bin, or raise `WriteError`."""
    sizes = _binary_file_sizes(reconstruction)
    for name in sizes:
        _create(folder / name)
    reconstruction.write_binary(folder)
    for name, size in sizes.items():
        _require_length(folder / name, _COUNT + size)


def write_ply(reconstruction: pycolmap.Reconstruction, path: Path) -> None:
    """Write the coloured points as a binary PLY file, or raise `WriteError`."""
    _create(path)
    reconstruction.export_PLY(path)
    with _writing(path), path.open("rb") as file:
        header, _, _ = file.read(_PLY_MAX_HEADER).partition(_PLY_END_OF_HEADER)
    _require_length(path, len(header) + len(_PLY_END_OF_HEADER) + _PLY_VERTEX * reconstruction.num_points3D())


def _binary_file_sizes(reconstruction: pycolmap.Reconstruction) -> dict[str, int]:
    cameras = reconstruction.cameras.values()
    images = [reconstruction.image(image_id) for image_id in reconstruction.reg_image_ids()]
    track_elements = reconstruction.compute_num_observations()
    return {
        "rigs.bin": _RIG * reconstruction.num_rigs(),
        "cameras.bin": sum(_CAMERA + _CAMERA_PARAMETER * len(camera.params) for camera in cameras),
        "frames.bin": _FRAME * reconstruction.num_reg_frames(),
        "images.bin": sum(_IMAGE + len(one.name.encode()) + _POINT2D * one.num_points2D() for one in images),
        "points3D.bin": _POINT3D * reconstruction.num_points3D() + _TRACK_ELEMENT * track_elements,
    }


@contextmanager
def _writing(path: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise WriteError.from_os_error(path, error) from error


def _create(path: Path) -> None:
    """COLMAP reports a file that it cannot create by the same exception as a failed solver."""
    with _writing(path):
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(b"")


def _require_length(path: Path, length: int) -> None:
    with _writing(path):
        written = path.stat().st_size
        if written >= length:
            return
        with path.open("ab") as file:  # Writing on makes the system name the cause, which COLMAP dropped.
            file.write(bytes(length - written))
    raise WriteError(f"{path}: cannot be written (only {written} of {length} bytes reached the disk)")
