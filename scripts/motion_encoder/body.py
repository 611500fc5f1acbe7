"""A jointed body, and forward kinematics from its angles to the 19 joints that the encoder reads.

The body faces +z, with y up and its left at +x. Angles are degrees, and lengths are metres.
"""

import numpy as np

# `pitch` leans the trunk forwards, and `roll` lays the whole body on its side. `lift` is centimetres.
TRUNK = ("pitch", "side_bend", "twist", "nod", "look", "heading", "roll", "lift")
# The upper arm swings from hanging by the trunk, and `rotation` turns a bent forearm outwards.
ARM = ("arm_forward", "arm_side", "rotation", "elbow")
# The thigh swings from the vertical, and not from the trunk.
LEG = ("thigh_forward", "thigh_side", "knee")
ANGLES = (*TRUNK, *(f"{side}_{name}" for side in ("left", "right") for name in (*ARM, *LEG)))
INDEX = {name: index for index, name in enumerate(ANGLES)}
JOINTS = 19
WRISTS = slice(7, 9)
HIPS = slice(11, 13)
ANKLES = slice(15, 17)
_LENGTHS = {
    "spine": 0.49,
    "neck": 0.18,
    "shoulder": 0.16,
    "hip": 0.105,
    "upper_arm": 0.26,
    "forearm": 0.24,
    "thigh": 0.40,
    "shin": 0.38,
}
_BUILD_DEVIATION = 0.08  # of each length's logarithm


def rotation(axis: int, degrees: np.ndarray) -> np.ndarray:
    """Right-handed rotations (..., 3, 3) about x, y or z."""
    radians, first, second = np.radians(degrees), (axis + 1) % 3, (axis + 2) % 3
    matrices = np.zeros((*radians.shape, 3, 3), np.float32)
    matrices[..., axis, axis] = 1
    matrices[..., first, first] = matrices[..., second, second] = np.cos(radians)
    matrices[..., second, first] = np.sin(radians)
    matrices[..., first, second] = -matrices[..., second, first]
    return matrices


def _swing(forward: np.ndarray, side: np.ndarray) -> np.ndarray:
    """The least rotation that takes a hanging limb so far forwards, and towards +x."""
    azimuth = rotation(1, np.degrees(np.arctan2(side, forward)))
    return azimuth @ rotation(0, -np.hypot(forward, side)) @ azimuth.swapaxes(-1, -2)


def joints_of(angles: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Convert angles (B, T, ANGLES) to joints (B, T, 19, 3) about the hips. Each body has its own build."""
    angle = dict(zip(ANGLES, np.moveaxis(angles, 2, 0), strict=True))
    length = {
        name: usual * rng.lognormal(0, _BUILD_DEVIATION, (len(angles), 1, 1))
        for name, usual in _LENGTHS.items()
    }
    spine = rotation(0, angle["pitch"]) @ rotation(2, angle["side_bend"])
    chest = spine @ rotation(1, angle["twist"])
    head = chest @ rotation(1, angle["look"]) @ rotation(0, angle["nod"])
    neck = spine[..., 1] * length["spine"]
    skull = neck + (chest[..., 1] + head[..., 1]) / 2 * length["neck"] + 0.03 * head[..., 2]
    joints = np.empty((*angles.shape[:2], JOINTS, 3), np.float32)
    joints[:, :, 0] = skull + 0.11 * head[..., 2] - 0.015 * head[..., 1]
    for offset, (side, sign) in enumerate((("left", 1), ("right", -1))):
        forward, outward, turned, elbow, thigh_forward, thigh_side, knee = (
            angle[f"{side}_{name}"] for name in (*ARM, *LEG)
        )
        upper_arm = chest @ _swing(forward, sign * outward) @ rotation(1, sign * turned)
        forearm = upper_arm @ rotation(0, -elbow.clip(0, 155))
        thigh = rotation(0, -thigh_forward) @ rotation(2, sign * thigh_side)
        shin = thigh @ rotation(0, knee.clip(0, 155))
        shrug = 0.05 * (np.hypot(forward, outward)[..., None] / 180) ** 2 * chest[..., 1]
        shoulder = neck + sign * length["shoulder"] * chest[..., 0] + shrug
        arm = [shoulder, -upper_arm[..., 1] * length["upper_arm"], -forearm[..., 1] * length["forearm"]]
        hip = sign * length["hip"] * rotation(1, angle["twist"] / 4)[..., 0]
        leg = [hip, -thigh[..., 1] * length["thigh"], -shin[..., 1] * length["shin"]]
        joints[:, :, 1 + offset] = skull + sign * 0.075 * head[..., 0]
        joints[:, :, 3 + offset : 11 : 2] = np.stack([*arm, -0.08 * forearm[..., 1]], 2).cumsum(2)
        joints[:, :, 11 + offset :: 2] = np.stack(
            [*leg, 0.11 * shin[..., 2] - 0.08 * shin[..., 1]], 2
        ).cumsum(2)
    return joints @ (rotation(1, angle["heading"]) @ rotation(2, angle["roll"])).swapaxes(-1, -2)
