"""(2+1)D ResNets, with a view layer after any of their five blocks."""

from collections.abc import Callable

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from anyview.nn.action.camera_projection import CameraProjection
from anyview.nn.action.view_layer import ViewLayer

UNITS = {10: (1, 1, 1, 1), 18: (2, 2, 2, 2), 34: (3, 4, 6, 3), 50: (3, 4, 6, 3)}
_MAX_LAYER_CHANNELS = 256


def _per_frame(module: Callable[[Tensor], Tensor], clips: Tensor) -> Tensor:
    """Run a 2-D module on (B, C, T, H, W). In channels-last memory both reshapes are free."""
    frames = module(clips.movedim(1, -1).flatten(0, 1).movedim(-1, 1))
    return frames.movedim(1, -1).unflatten(0, (len(clips), -1)).movedim(-1, 1)


class _ResidualUnit(nn.Module):
    """A residual unit with a temporal convolution after its first 3x3. Names follow timm's ResNets."""

    def __init__(self, inputs: int, width: int, stride: int, bottleneck: bool) -> None:
        super().__init__()
        self.outputs, self.bottleneck = width * (4 if bottleneck else 1), bottleneck
        if bottleneck:
            self.conv1 = nn.Conv2d(inputs, width, 1, bias=False)
            self.conv2 = nn.Conv2d(width, width, 3, stride, 1, bias=False)
            self.conv3, self.bn3 = nn.Conv2d(width, self.outputs, 1, bias=False), nn.BatchNorm2d(self.outputs)
        else:
            self.conv1 = nn.Conv2d(inputs, width, 3, stride, 1, bias=False)
            self.conv2 = nn.Conv2d(width, width, 3, 1, 1, bias=False)
        self.bn1, self.bn2 = nn.BatchNorm2d(width), nn.BatchNorm2d(width)
        self.temporal = nn.Conv2d(width, width, (3, 1), padding=(1, 0), bias=False)
        self.stride = stride
        self.downsample: nn.Module = nn.Identity()
        if stride > 1 or inputs != self.outputs:
            shortcut = nn.Conv2d(inputs, self.outputs, 1, bias=False)
            self.downsample = nn.Sequential(shortcut, nn.BatchNorm2d(self.outputs))

    def forward(self, clips: Tensor) -> Tensor:
        return _per_frame(lambda frames: self._frames(frames, len(clips)), clips)

    def _frames(self, frames: Tensor, batch: int) -> Tensor:
        x = F.relu(self.bn1(self.conv1(frames)), inplace=True)
        if self.bottleneck:
            x = F.relu(self.bn2(self.conv2(x)), inplace=True)
        _, channels, height, width = x.shape
        x = self.temporal(x.movedim(1, -1).reshape(batch, -1, height * width, channels).movedim(-1, 1))
        x = F.relu(x).movedim(1, -1).reshape(-1, height, width, channels).movedim(-1, 1)
        x = self.bn3(self.conv3(x)) if self.bottleneck else self.bn2(self.conv2(x))
        # The shortcut's stride is taken here. On AVX2, the backward pass of torch's strided 1x1 convolution
        # corrupts memory when its input is channels-last and has few channels.
        strided = frames[..., :: self.stride, :: self.stride].contiguous(memory_format=torch.channels_last)
        return F.relu(x + self.downsample(strided), inplace=True)


class VideoResNet(nn.Module):
    """(B, C, T, H, W) -> (B, classes). Block 1 is the stem; blocks 2 to 5 are the residual stages.

    `view_layer` builds the layer from its input's channel count. `compact` is for small frames: a 5x5
    stem with no pooling after it. With `first_block` above 1, the input is another network's features.
    """

    def __init__(
        self,
        *,
        classes: int,
        in_channels: int = 3,
        depth: int = 50,
        width: int = 64,
        compact: bool = False,
        first_block: int = 1,
        view_layer: Callable[[int], ViewLayer] | None = None,
        after_block: int = 3,
    ) -> None:
        super().__init__()
        self.compact, self.first_block, self.after_block = compact, first_block, after_block
        self.view: ViewLayer | None = None
        self.narrow: nn.Module = nn.Identity()
        channels = in_channels
        for block in range(first_block, 6):
            if block == 1:
                kernel = 5 if compact else 7
                self.conv1 = nn.Conv2d(channels, width, kernel, 2, kernel // 2, bias=False)
                self.bn1, channels = nn.BatchNorm2d(width), width
            else:
                units = nn.Sequential()
                strides = (2, 2, 1, 2) if compact else (1, 2, 2, 2)
                for index in range(UNITS[depth][block - 2]):
                    stride = 1 if index or block == first_block else strides[block - 2]
                    unit = _ResidualUnit(channels, width * 2 ** (block - 2), stride, depth >= 50)
                    units.append(unit)
                    channels = unit.outputs
                self.add_module(f"layer{block - 1}", units)
            if view_layer and block == after_block:
                self.view = view_layer(channels)
                if self.view.mix is None and channels > _MAX_LAYER_CHANNELS:
                    self.narrow = nn.Conv2d(channels, _MAX_LAYER_CHANNELS, 1)
                    self.view = view_layer(_MAX_LAYER_CHANNELS)
                channels = self.view.out_channels
        self.classifier = nn.Sequential(nn.Dropout(0.2), nn.Linear(channels, classes))

    def forward(self, clips: Tensor) -> tuple[Tensor, Tensor | None]:
        """The logits and, from the published layer, its world points."""
        x, world = self.through_block(clips, 5 if self.view is None else self.after_block), None
        if self.view is not None:
            x = _per_frame(self.narrow, x)
            if isinstance(self.view, CameraProjection):
                x, world = self.view.forward_with_world(x)
            else:
                x = self.view(x)
            x = self._blocks(x, range(self.after_block + 1, 6))
        return self.classifier(x.mean((2, 3, 4))), world

    def through_block(self, clips: Tensor, last: int) -> Tensor:
        """The features after a block that comes no later than the view layer."""
        clips = clips.contiguous(memory_format=torch.channels_last_3d)
        return self._blocks(clips, range(self.first_block, last + 1))

    def _blocks(self, x: Tensor, blocks: range) -> Tensor:
        for block in blocks:
            if block in (3, 5) and block > self.first_block and x.shape[2] > 1:
                x = _halve_time(x)
            x = _per_frame(self._stem, x) if block == 1 else self.get_submodule(f"layer{block - 1}")(x)
        return x

    def _stem(self, frames: Tensor) -> Tensor:
        frames = F.relu(self.bn1(self.conv1(frames)), inplace=True)
        return frames if self.compact else F.max_pool2d(frames, 3, 2, 1)


def _halve_time(clips: Tensor) -> Tensor:
    frames = clips.movedim(1, -1)[:, : clips.shape[2] // 2 * 2]
    return frames.unflatten(1, (-1, 2)).mean(2).movedim(-1, 1)
