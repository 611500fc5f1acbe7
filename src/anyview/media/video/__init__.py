"""Video files, live streams, folders of frames and sequences of joints."""

from anyview.media.video.frame import Frame
from anyview.media.video.skeletons import MOST_PEOPLE, SKELETON_SUFFIXES, read_skeletons, stream_skeletons
from anyview.media.video.sources import DEFAULT_FPS, VIDEO_SUFFIXES, Live, VideoSource, stream_frames
from anyview.media.video.writing import write_video, writing_video

__all__ = [
    "DEFAULT_FPS",
    "MOST_PEOPLE",
    "SKELETON_SUFFIXES",
    "VIDEO_SUFFIXES",
    "Frame",
    "Live",
    "VideoSource",
    "read_skeletons",
    "stream_frames",
    "stream_skeletons",
    "write_video",
    "writing_video",
]
