"""Decoding a container's video stream so that a damaged packet costs one frame and no more."""

from collections.abc import Iterator

import av
from av.container import InputContainer

from anyview.errors import AnyviewError

_TEXT_CODECS = ("ansi", "bintext", "xbin", "idf")  # FFmpeg plays text as a terminal would show it


class Decoder:
    """One pass over the first video stream of a container.

    Attributes:
        packets: How many of the stream's packets have been read.
        damaged: How many of them the codec rejected.
        decoded: How many frames have come out.
        seconds_read: The end of the latest packet of any stream, sound included.
    """

    def __init__(self, container: InputContainer, name: object, *, frame_threads: bool) -> None:
        cover_art = av.stream.Disposition.attached_pic
        streams = [one for one in container.streams.video if not one.disposition & cover_art]
        if not streams or streams[0].codec_context is None or streams[0].codec_context.name in _TEXT_CODECS:
            raise AnyviewError(f"{name}: holds no video")
        self.container, self.stream = container, streams[0]
        self.stream.codec_context.thread_type = "AUTO" if frame_threads else "SLICE"
        self.packets = 0
        self.damaged = 0
        self.decoded = 0
        self.seconds_read = 0.0
        self._last_sent = 0  # the greatest presentation timestamp of a packet
        self._last_received = 0  # and of a frame

    def frames(self) -> Iterator[av.VideoFrame]:
        for packet in self.container.demux():
            if packet.pts is not None and packet.time_base:
                end = float((packet.pts + (packet.duration or 0)) * packet.time_base)
                self.seconds_read = max(self.seconds_read, end)
            if packet.stream is self.stream:
                yield from self._decode(packet)

    def _decode(self, packet: av.Packet) -> list[av.VideoFrame]:
        if packet.size and not packet.is_discard:
            self.packets += 1
            self._last_sent = max(self._last_sent, packet.pts or 0)
        try:
            frames = self.stream.decode(packet)
        except MemoryError:
            raise
        except av.FFmpegError:
            self.damaged += 1
            return []
        self.decoded += len(frames)
        self._last_received = max([self._last_received, *(frame.pts or 0 for frame in frames)])
        return frames

    @property
    def has_lost_its_last_frames(self) -> bool:
        """With frame threads, PyAV stops emptying the codec at a damaged packet, and drops what follows."""
        is_short = self.decoded + self.damaged < self.packets
        return is_short and (self._last_received < self._last_sent or not self._last_sent)
