"""What a pose network makes of true joints, from a random camera: the errors that the encoder must bear."""

import numpy as np
from body import HIPS, JOINTS, rotation

from anyview.nn.action.motion import OTHER_SIDE

_SHOULDERS = slice(3, 5)
_PARENTS = {5: 3, 6: 4, 7: 5, 8: 6, 9: 7, 10: 8, 13: 11, 14: 12, 15: 13, 16: 14, 17: 15, 18: 16}
# Row j marks the joints whose error joint j inherits, since a limb's errors add up towards its end.
_CHAINS = np.eye(JOINTS, dtype=np.float32)
for _joint, _parent in _PARENTS.items():
    _CHAINS[_joint] += _CHAINS[_parent]
_CHAINS[1:3, 0] = 1
_ERROR_SHARES = np.array(
    [1, 0.4, 0.4, 0.6, 0.6, 1, 1, 1, 1, 0.4, 0.4, 0.4, 0.4, 1, 1, 1, 1, 0.5, 0.5], np.float32
)
_LEGS_SWAPPED = [*range(13), *OTHER_SIDE[13:]]
_ARMS_SWAPPED = [*range(5), *OTHER_SIDE[5:11], *range(11, JOINTS)]


class _Chance:
    """Random numbers, one for each clip of a batch (B, T, J, C)."""

    def __init__(self, rng: np.random.Generator, clips: int, frames: int) -> None:
        self.rng, self.shape, self.frames = rng, (clips, 1, 1, 1), frames

    def uniform(self, low: float, high: float) -> np.ndarray:
        return self.rng.uniform(low, high, self.shape).astype(np.float32)

    def normal(self, deviation: float) -> np.ndarray:
        return deviation * self.rng.standard_normal(self.shape, np.float32)

    def happens(self, probability: float) -> np.ndarray:
        return self.rng.random(self.shape) < probability

    def drift(self, joints: int, channels: int) -> np.ndarray:
        """Unit noise that changes over about half a second."""
        knots = self.rng.standard_normal((self.shape[0], self.frames // 5 + 2, joints, channels), np.float32)
        before, share = np.divmod(np.arange(self.frames), 5)
        share = (share / 5).astype(np.float32)[:, None, None]
        return (1 - share) * knots[:, before] + share * knots[:, before + 1]

    def spell(self, probability: float, longest: int) -> np.ndarray:
        """In some clips, one run of frames."""
        since = np.arange(self.frames)[:, None, None] - self.uniform(-longest / 2, self.frames)
        return self.happens(probability) & (since >= 0) & (since < self.uniform(1, longest))


def _rotated(joints: np.ndarray, axis: int, degrees: np.ndarray) -> np.ndarray:
    return joints @ rotation(axis, degrees[..., 0, 0]).swapaxes(-1, -2)


def _with_hidden_joints(
    body: np.ndarray, height: np.ndarray, chance: _Chance
) -> tuple[np.ndarray, np.ndarray]:
    """The frame's edge cuts some bodies. The network then guesses limbs that hang or follow the trunk."""
    chest = height[:, :, _SHOULDERS].mean((1, 2), keepdims=True)
    top = height.max((1, 2), keepdims=True)
    is_hidden = chance.happens(0.33) & (height < chest - chance.uniform(0.15, 1.15))
    is_hidden |= chance.happens(0.07) & (height > top - chance.uniform(0.1, 0.5))
    is_hidden |= chance.happens(0.06) & (np.arange(JOINTS)[:, None] >= 13)
    # From the side, the trunk hides the far limbs.
    behind = (body[:, :, OTHER_SIDE, 2:] - body[..., 2:]) > chance.uniform(0.18, 0.6)
    is_occluded = behind & np.isin(np.arange(JOINTS), list(_PARENTS))[:, None]
    down = -body[:, :, _SHOULDERS].mean(2) / 0.49
    down = down + chance.uniform(0, 1)[:, 0] * (np.array([0, -1, 0], np.float32) - down)
    guess, body = chance.uniform(0.3, 1)[:, 0], body.copy()
    bones = {joint: body[:, :, joint] - body[:, :, parent] for joint, parent in _PARENTS.items()}
    for joint, parent in _PARENTS.items():
        bone = bones[joint]
        if joint >= 13:
            usual = np.linalg.norm(bone, axis=2, keepdims=True) * (down + 0.3 * chance.drift(1, 3)[:, :, 0])
            bone = bone + guess * is_hidden[:, :, joint] * (usual - bone)
        body[:, :, joint] = body[:, :, parent] + bone
    return body, is_hidden | is_occluded


def _with_confusions(body: np.ndarray, chance: _Chance) -> np.ndarray:
    """Front is taken for back, or left for right, for a while."""
    reversed_in_depth = body[:, :, OTHER_SIDE] * np.array([1, 1, -1], np.float32)
    body = np.where(chance.spell(0.15, 10), reversed_in_depth, body)
    body = np.where(chance.spell(0.12, 5), np.roll(body, 1, 0), body)  # a pose that is simply wrong
    body = np.where(chance.spell(0.2, 10), body[:, :, _LEGS_SWAPPED], body)
    return np.where(chance.spell(0.06, 6), body[:, :, _ARMS_SWAPPED], body)


def film(joints: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Convert true joints (B, T, 19, 3) to the encoder's input (B, T, 19, 4)."""
    clips, frames = joints.shape[:2]
    chance = _Chance(rng, clips, frames)
    level = _rotated(joints - joints.mean((1, 2), keepdims=True), 1, chance.uniform(0, 360))
    elevation = np.where(chance.happens(0.35), chance.uniform(20, 65), chance.uniform(-15, 25))
    seen = _rotated(level, 0, elevation)
    hips = seen[:, :, HIPS].mean(2, keepdims=True)
    body, upright = seen - hips, level - level[:, :, HIPS].mean(2, keepdims=True)
    body[..., :2] /= (1 - body[..., 2:] / chance.uniform(2, 9)).clip(0.6)
    # From above, the pose network sees a foreshortened body, and often takes it for one that is upright.
    depth = body[..., 2:] + chance.uniform(0, 1) * (upright[..., 2:] - body[..., 2:])
    lean = 0.08 + chance.normal(0.2) + 0.06 * chance.drift(1, 1)
    body[..., 2:] = depth * chance.uniform(0.5, 1.25) + lean * body[..., 1:2]
    body[..., 2:] += chance.uniform(0, 0.3) * np.abs(body[..., 1:2]) * (np.arange(JOINTS)[:, None] < 11)
    body, is_hidden = _with_hidden_joints(body, seen[..., 1:2], chance)
    errors = (
        0.018 * rng.standard_normal((clips, 1, JOINTS, 3), np.float32)
        + 0.02 * chance.drift(JOINTS, 3)
        + 0.012 * rng.standard_normal(body.shape, np.float32) * (1 + 7 * chance.spell(0.25, 4))
    )
    errors *= np.exp(chance.normal(0.45)) * (1 + is_hidden) * _ERROR_SHARES[:, None]
    body = _with_confusions(body + (_CHAINS @ errors) * np.array([1, 1, 2.5], np.float32), chance)

    # A camera or a crop may follow the person, and the background's shift is then not always known.
    across = np.where(chance.happens(0.35), 0, 1) * hips[..., :1]
    rise = np.where(chance.happens(0.15), chance.uniform(0, 1), 1) * hips[..., 1:2]
    path = np.concatenate([across, rise], 3) + chance.uniform(0, 0.04) * chance.drift(1, 2)
    body[..., :2] += path
    filmed = _rotated(body, 2, chance.normal(5))
    return np.concatenate([filmed, ~is_hidden], 3, dtype=np.float32)
