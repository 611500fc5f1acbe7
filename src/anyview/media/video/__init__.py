"""Video files, live streams, folders of frames and sequences of joints."""

from anyview.media.video.frame import Frame
from anyview.media.video.skeletons import MOST_PEOPLE, read_skeletons, stream_skeletons
from anyview.media.video.sources import (
    DEFAULT_FPS,
    SKELETON_SUFFIXES,
    VIDEO_SUFFIXES,
    Live,
    VideoSource,
    holds_joints,
    is_live_address,
    stream_frames,
    without_password,
)
from anyview.media.video.writing import write_video, writing_video

__all__ = [
    "DEFAULT_FPS",
    "MOST_PEOPLE",
    "SKELETON_SUFFIXES",
    "VIDEO_SUFFIXES",
    "Frame",
    "Live",
    "VideoSource",
    "holds_joints",
    "is_live_address",
    "read_skeletons",
    "stream_frames",
    "stream_skeletons",
    "without_password",
    "write_video",
    "writing_video",
]
