"""Which images get a lens of their own, and what holds a focal length. The models are simulated."""

from dataclasses import replace
from itertools import combinations
from types import SimpleNamespace

import numpy as np
import pytest
from flights import FOCAL, flight, job_for, lens, sparse_model

from anyview.reconstruction.sfm.bundle import bundle_adjust
from anyview.reconstruction.sfm.cameras import (
    CameraHypothesis,
    initial_cameras,
    new_camera,
    prior_focal_length,
    with_camera_id,
)
from anyview.reconstruction.sfm.intrinsics import refine_intrinsics
from anyview.reconstruction.sfm.mapper import triangulate_all_matches
from anyview.reconstruction.sfm.pairs import has_close_ups

CAMERAS = flight((-14, 0, 14), (-15, -5, 5, 15))
ODD = 5  # the image that differs from the rest


def warped(model, matrix, images=(ODD,)):
    """The model with some images' observations moved by a 2x2 matrix about the image's centre."""
    observations = model.observations.copy()
    rows = np.isin(observations["image"], images)
    observations["xy"][rows] = (observations["xy"][rows] - (240, 180)) @ np.transpose(matrix) + (240, 180)
    return replace(model, observations=observations)


def calibrated(model, **job):
    job = job_for(CAMERAS, **job)
    return refine_intrinsics(job, bundle_adjust(job, model))


def linked(model, **job):
    """A job whose keypoints are the model's observations, and its pairs that share many of them."""
    job = job_for(CAMERAS, has_gps=False, **job)
    seen = {image: model.observations[model.observations["image"] == image] for image in model.poses}
    links = {}
    for pair in combinations(seen, 2):
        _, *indices = np.intersect1d(*(seen[image]["point"] for image in pair), return_indices=True)
        if len(indices[0]) > 30:
            rows = np.rec.fromarrays(indices, names="index0,index1")
            links[pair] = SimpleNamespace(rows=rows, model="fundamental", matrix=np.eye(3))
    job.keypoints, job.graph.link = lambda image: seen[image]["xy"].astype(float), links.get
    job.graph.counts = {pair: len(link.rows) for pair, link in links.items()}
    return job, list(links)


def focal_lengths(model):
    return np.array([camera.focal_length for camera in model.cameras.values()])


@pytest.mark.parametrize("has_gps", [True, False])
def test_a_rolling_shutter_over_flat_ground_is_no_other_lens(has_gps):
    model = calibrated(warped(sparse_model(CAMERAS, relief=0.05), [[1, 0], [0, 1.02]]), has_gps=has_gps)
    assert len({camera.camera_id for camera in model.cameras.values()}) == 1


def test_a_zoom_over_rough_ground_gets_its_own_lens():
    found = focal_lengths(calibrated(warped(sparse_model(CAMERAS, relief=4), 1.3 * np.eye(2))))
    assert found[ODD] / found[0] == pytest.approx(1.3, rel=0.02)
    assert len(set(found)) == 2


def test_a_close_up_without_exif_keeps_its_long_lens_over_flat_ground():
    model, long = warped(sparse_model(CAMERAS, relief=0.05), 3 * np.eye(2)), with_camera_id(lens(), ODD + 1)
    long.focal_length *= 3
    model = replace(model, cameras=model.cameras | {ODD: long})
    found = calibrated(model, has_gps=False, tags={"camera": ""}).cameras
    assert found[ODD].focal_length > 2 * found[0].focal_length
    assert (found[ODD].principal_point_x, found[ODD].principal_point_y) == (240, 180)


@pytest.mark.parametrize(("zoom", "camera", "expected"), [(3, "", 12), (1.2, "", 1), (3, "drone", 1)])
def test_photos_of_one_size_share_a_lens_unless_some_are_close_ups_without_exif(zoom, camera, expected):
    job, pairs = linked(warped(sparse_model(CAMERAS), zoom * np.eye(2)), tags={"camera": camera})
    hypothesis = CameraHypothesis("SIMPLE_RADIAL", trusts_exif=True)
    cameras = initial_cameras(job, range(len(CAMERAS)), hypothesis, has_close_ups=has_close_ups(job, pairs))
    assert len({camera.camera_id for camera in cameras.values()}) == expected


def test_a_long_lens_keeps_its_points_although_its_distortion_coefficient_is_large(tmp_path):
    model = warped(sparse_model(CAMERAS), 6 * np.eye(2))
    long = with_camera_id(new_camera("SIMPLE_RADIAL", 6 * FOCAL, (480, 360)), ODD + 1)
    long.params = [*long.params[:3], 1.2]
    model = replace(model, cameras=model.cameras | {ODD: long})
    job, pairs = linked(model)
    job.scratch = job.image_folder = tmp_path
    assert (triangulate_all_matches(job, model, pairs).observations["image"] == ODD).sum() > 5


def test_a_lens_of_its_own_may_not_move_a_camera_from_its_gps():
    """The fix lies where the shared lens puts the camera."""
    errors = np.outer(np.arange(len(CAMERAS)) == ODD, (0, 0, 40 / 1.3 - 40))
    model = calibrated(warped(sparse_model(CAMERAS, relief=4), 1.3 * np.eye(2)), gps_errors=errors)
    assert len(set(focal_lengths(model))) == 1


def test_a_lens_that_the_mapper_made_up_is_taken_back():
    model, made_up = sparse_model(CAMERAS, relief=0.02), with_camera_id(lens(), ODD + 1)
    made_up.focal_length *= 1.4
    found = calibrated(replace(model, cameras=model.cameras | {ODD: made_up}), has_gps=False)
    assert len(set(focal_lengths(found))) == 1


@pytest.mark.parametrize(("sway", "stated", "expected"), [(0.0, 28, FOCAL), (12, 33, FOCAL)])
def test_exif_holds_a_focal_length_only_where_the_images_cannot(sway, stated, expected):
    cameras, start = flight((-14, 0, 14), (-15, -5, 5, 15), sway=sway), lens()
    start.focal_length, start.has_prior_focal_length = 1.15 * FOCAL, True
    model = sparse_model(cameras)
    model = replace(model, cameras=dict.fromkeys(model.poses, start))
    found = bundle_adjust(job_for(cameras, tags={"focal_35mm": stated}), model)
    assert found.cameras[0].focal_length == pytest.approx(expected, rel=0.01)


def test_a_lens_that_needs_a_second_radial_term_gets_it():
    model = sparse_model(CAMERAS, lens(-0.12, 0.15))
    simple = dict.fromkeys(model.poses, new_camera("SIMPLE_RADIAL", FOCAL, (480, 360)))
    assert calibrated(replace(model, cameras=simple)).cameras[0].params[3:] == pytest.approx(
        [-0.12, 0.15], abs=0.03
    )


def test_a_wide_cut_of_the_sensor_keeps_the_sensors_focal_length():
    job = job_for(CAMERAS)
    job.images[1] = job.images[1]._replace(size=(480, 270))
    assert prior_focal_length(job, 1) == pytest.approx(prior_focal_length(job, 0), rel=0.025)
