"""Random routines, and performances of them. No recorded motion is used.

A routine says what is done: a posture, and moves on top of it. A performance chooses all else, such as the
tempo, the vigour, and what idle arms do. The encoder learns to tell routines apart whatever the performance.
"""

from dataclasses import dataclass, field
from typing import Literal, NamedTuple

import numpy as np
from body import ANGLES, ANKLES, ARM, INDEX, LEG, WRISTS, joints_of

RATE = 10  # frames a second
Angles = dict[str, float]
# "reach" goes to its angles and stays, "leave" starts at them, "visit" goes and comes back, "repeat" does
# that again and again, and "swing" adds a sine of those amplitudes.
Timing = Literal["hold", "reach", "leave", "visit", "repeat", "swing"]
_SIDES = ("left", "right")


def _both(**angles: float) -> Angles:
    return {f"{side}_{name}": value for side in _SIDES for name, value in angles.items()}


def _posture(pitch: float, thigh: float, knee: float, spread: float = 5, **more: float) -> Angles:
    return {"pitch": pitch, "roll": 0, **_both(thigh_forward=thigh, thigh_side=spread, knee=knee), **more}


def _arms(forward: float, side: float, rotation: float, elbow: float) -> Angles:
    return _both(arm_forward=forward, arm_side=side, rotation=rotation, elbow=elbow)


_HANGING = _arms(2, 10, -20, 18)
_POSTURES = {
    "standing": _posture(2, 3, 8) | _HANGING,
    "dipping": _posture(22, 45, 70, 10) | _arms(15, 12, -20, 35),
    "squatting": _posture(35, 92, 118, 20) | _arms(40, 15, -25, 55),
    "bending": _posture(75, 15, 22) | _arms(65, 10, -20, 20),
    "seated": _posture(5, 82, 85, 12) | _arms(15, 12, -35, 55),
    "slumped": _posture(42, 85, 90, 12) | _arms(45, 12, -35, 70),
    "reclining": _posture(-40, 88, 35, 8) | _arms(-15, 15, -20, 45),
    "kneeling": _posture(5, 10, 100) | _HANGING,
    "lunging": _posture(8, -15, 70, left_thigh_forward=78, left_knee=85) | _HANGING,
    "on the floor": _posture(8, 100, 20, 12) | _arms(10, 15, -20, 35),
    "huddled": _posture(15, 125, 120, 28) | _arms(40, 15, -35, 55),
    "on all fours": _posture(82, 5, 95) | _arms(80, 10, -20, 10),
    "propped": _posture(70, -68, 6) | _arms(72, 12, -20, 8),
    "prone": _posture(86, -85, 6) | _arms(-10, 45, 0, 100),
    "supine": _posture(-87, 88, 10) | _HANGING,
    "knees up": _posture(-85, 135, 95) | _HANGING,
    "on one side": _posture(12, 35, 50, roll=85) | _arms(50, 5, -20, 70),
}
# The postures to which one move leads, each as often as it is listed.
_NEIGHBOURS = {
    "standing": (
        *("seated", "squatting", "bending") * 3,
        *("dipping", "lunging", "kneeling", "huddled", "on the floor", "on all fours"),
        *("propped", "prone", "supine", "on one side"),
    ),
    "seated": ("standing", "standing", "slumped", "reclining", "on one side", "supine"),
    "on the floor": ("supine", "reclining", "huddled", "on one side"),
    "knees up": ("huddled", "supine"),
    "propped": ("prone", "prone", "squatting", "on all fours"),
    "on all fours": ("prone", "kneeling"),
    "supine": ("on one side", "reclining"),
}
_STARTS = (*("standing",) * 12, "seated", "seated", "propped", *_NEIGHBOURS)
_RESTS = (*("standing",) * 40, *("seated",) * 8, *_POSTURES)
_IS_ARM = np.array([name.endswith(ARM) for name in ANGLES])
# How far performers differ in each angle.
_DEVIATION = np.array([6, 3, 6, 10, 14, 0, 2, 0, *(12, 10, 20, 15, 7, 4, 9) * 2], np.float32)


class Move(NamedTuple):
    timing: Timing
    angles: Angles
    seconds: float = 1.0  # of one way, or of one cycle
    phase: float = 0.0  # of a cycle
    within: int | None = None  # the move during which a swing happens


@dataclass
class Routine:
    posture: Angles
    moves: list[Move] = field(default_factory=list)
    busy_arms: tuple[str, ...] = ()  # the others do as each performer likes
    is_held_by_hands: bool = False
    speed: float = 0.0  # metres a second, forwards
    has_free_posture: bool = False  # whether some performers sit for it


def _pick(rng: np.random.Generator, options: tuple) -> object:
    return options[rng.integers(len(options))]


def _random_arm(rng: np.random.Generator) -> Angles:
    elevation, azimuth = rng.triangular(0, 70, 185), np.radians(rng.uniform(-30, 105))
    elbow = rng.uniform(0, 25) if rng.random() < 0.4 else rng.uniform(45, 145)
    swing = elevation * np.array([np.cos(azimuth), np.sin(azimuth)])
    # A forearm can be turned outwards only when the arm is raised sideways.
    turned = rng.uniform(-85, 10 + 0.8 * np.clip(swing[1], 0, 100))
    return dict(zip(ARM, (*swing, turned, elbow), strict=True))


def _on(sides: tuple[str, ...], angles: Angles) -> Angles:
    return {f"{side}_{name}": value for side in sides for name, value in angles.items()}


def _timing(rng: np.random.Generator, angles: Angles, timings: tuple[Timing, ...]) -> Move:
    timing = _pick(rng, timings)
    return Move(timing, angles, rng.uniform(0.8, 3.0) if timing == "repeat" else rng.uniform(0.35, 1.1))


def _add_gesture(routine: Routine, rng: np.random.Generator) -> None:
    sides = _SIDES if rng.random() < 0.4 else (_pick(rng, _SIDES),)
    routine.busy_arms, kind, moves = sides, rng.random(), routine.moves
    target = _on(sides, _random_arm(rng))
    if kind < 0.45:
        moves.append(_timing(rng, target, ("visit", "visit", "visit", "reach", "leave", "repeat", "hold")))
    elif kind < 0.7:  # as in waving, clapping or stirring
        moves.append(_timing(rng, target, ("visit", "visit", "hold")))
        carrier, seconds, lag = len(moves) - 1, rng.uniform(0.4, 1.3), _pick(rng, (0, 0, 0.5))
        for phase in (0, 0.25)[: rng.integers(1, 3)]:
            amplitudes = {name: rng.uniform(15, 50) for name in rng.choice(ARM, rng.integers(1, 3), False)}
            for number, side in enumerate(sides):
                moves.append(Move("swing", _on((side,), amplitudes), seconds, phase + number * lag, carrier))
    elif kind < 0.85:  # from one raised pose to another, as in throwing or lifting
        moves.append(_timing(rng, target, ("visit", "hold")))
        moves.append(_timing(rng, _on(sides, _random_arm(rng)), ("visit", "repeat")))
    else:
        routine.busy_arms = _SIDES
        for side in _SIDES:
            moves.append(_timing(rng, _on((side,), _random_arm(rng)), ("visit", "hold", "repeat")))


def _gesturing(rng: np.random.Generator) -> Routine:
    name = _pick(rng, _RESTS)
    routine = Routine(_POSTURES[name], has_free_posture=name == "standing" and rng.random() < 0.15)
    _add_gesture(routine, rng)
    return routine


def _changing_posture(rng: np.random.Generator) -> Routine:
    first = _pick(rng, _STARTS)
    names = [first, _pick(rng, _NEIGHBOURS[first])][:: _pick(rng, (1, 1, -1))]
    timing = _pick(rng, ("reach", "reach", "leave", "leave", "visit", "repeat", "repeat"))
    seconds = rng.uniform(1.4, 3.2) if timing == "repeat" else rng.uniform(0.7, 1.9)
    is_on_hands = "propped" in names or "on all fours" in names
    routine = Routine(_POSTURES[names[0]], [Move(timing, _POSTURES[names[1]], seconds)], _SIDES * is_on_hands)
    if not is_on_hands and rng.random() < 0.08:
        routine.busy_arms = _SIDES
        routine.moves[0] = Move(timing, _POSTURES[names[1]] | _both(**_random_arm(rng)), seconds)
    return routine


def _travelling(rng: np.random.Generator) -> Routine:
    is_running, crouch = rng.random() < 0.4, rng.uniform(15, 45) * (rng.random() < 0.2)
    seconds = rng.uniform(0.6, 0.85) if is_running else rng.uniform(0.95, 1.5)
    stride, bend = (rng.uniform(17, 38), 34) if is_running else (rng.uniform(13, 27), 22)
    posture = _posture(4 + 6 * is_running + crouch, 8 + 8 * is_running + crouch, bend + 8 + 1.3 * crouch)
    routine = Routine(posture | (_arms(-5, 14, -30, 90) if is_running else _HANGING))
    routine.speed = (0.09 if is_running else 0.06) * stride / seconds * _pick(rng, (1,) * 9 + (-0.6, 0))
    for phase, side in zip((0, 0.5), _SIDES, strict=True):
        swings = {f"{side}_thigh_forward": stride, f"{side}_arm_forward": -stride * rng.uniform(0.4, 0.9)}
        routine.moves.append(Move("swing", swings, seconds, phase))
        routine.moves.append(Move("swing", {f"{side}_knee": bend}, seconds, phase + 0.27))
    if is_running:
        routine.busy_arms = _SIDES
        routine.moves.append(Move("swing", {"lift": 5}, seconds / 2, 0.75))
    elif rng.random() < 0.15:
        _add_gesture(routine, rng)
    return routine


def _moving_legs(rng: np.random.Generator) -> Routine:
    name, side = _pick(rng, _RESTS), _pick(rng, _SIDES)
    leg = dict(
        zip(LEG, (rng.uniform(35, 100), rng.uniform(0, 25), _pick(rng, (10, 15, 40, 100))), strict=True)
    )
    if rng.random() < 0.3:
        leg |= {"thigh_forward": rng.uniform(-40, 25), "thigh_side": rng.uniform(10, 65)}
    leg["thigh_forward"] += 0.8 * _POSTURES[name][f"{side}_thigh_forward"]
    move = _timing(rng, _on((side,), leg), ("visit", "visit", "repeat"))
    return Routine(_POSTURES[name], [move._replace(seconds=0.65 * move.seconds)])


def _jumping(rng: np.random.Generator) -> Routine:
    timing, seconds = _pick(rng, ("visit", "repeat", "repeat")), rng.uniform(0.45, 1.5)
    depth = seconds * rng.uniform(0.3, 0.9)
    crouch = _posture(22 * depth, 45 * depth, 70 * depth) | {"lift": rng.uniform(10, 20) + 15 * depth}
    routine = Routine(_POSTURES["standing"], [Move(timing, crouch, seconds)])
    if rng.random() < 0.25:
        routine.busy_arms = _SIDES
        routine.moves.append(Move(timing, _both(**_random_arm(rng)), seconds, 0.5))
    return routine


def _moving_trunk(rng: np.random.Generator) -> Routine:
    posture = _POSTURES[_pick(rng, _RESTS)]
    if rng.random() < 0.5:
        turn = _pick(rng, (-1, 1)) * _pick(rng, (90, 180, 180, 360))
        move = Move("reach", {"heading": turn}, 0.6 + abs(turn) / 160)
        return Routine(_POSTURES["standing"], [move], has_free_posture=rng.random() < 0.5)
    name, most = _pick(rng, (("pitch", 50), ("side_bend", 35), ("twist", 60)))
    angles = {name: posture.get(name, 0) + most * rng.uniform(0.5, 1) * _pick(rng, (1, 1, 1, -0.6))}
    return Routine(posture, [_timing(rng, angles, ("visit", "repeat"))])


def _carried_by_arms(rng: np.random.Generator) -> Routine:
    """The hands stay where they are, above the head or beside the hips, and the body moves."""
    if rng.random() < 0.6:
        straight, bent = _arms(75, 140, 45, 12), _arms(20, 45, 50, 135)
    else:
        straight, bent = _arms(0, 14, 0, 8), _arms(-60, 25, 0, 90) | {"pitch": 25}
    posture = _POSTURES["standing"] | _both(knee=rng.uniform(5, 60)) | straight
    move = Move(_pick(rng, ("repeat", "repeat", "repeat", "visit", "hold")), bent, rng.uniform(1.3, 3))
    return Routine(posture, [move], _SIDES, is_held_by_hands=True)


def _resting(rng: np.random.Generator) -> Routine:
    return Routine(_POSTURES[_pick(rng, _RESTS[25:])])


_FAMILIES = {
    _gesturing: 0.34,
    _changing_posture: 0.29,
    _travelling: 0.10,
    _moving_legs: 0.08,
    _jumping: 0.05,
    _moving_trunk: 0.07,
    _carried_by_arms: 0.02,
    _resting: 0.05,
}


def random_routine(rng: np.random.Generator) -> Routine:
    return list(_FAMILIES)[rng.choice(len(_FAMILIES), p=list(_FAMILIES.values()))](rng)


def _ease(share: np.ndarray) -> np.ndarray:
    share = share.clip(0, 1)
    return share * share * (3 - 2 * share)


class _Schedule(NamedTuple):
    """When one performer does things."""

    times: np.ndarray  # seconds
    tempo: float
    start: float  # from 0 to 1 of the time to spare
    pause: float  # likewise
    phase: float

    def cycles(self, move: Move) -> np.ndarray:
        return self.times / (move.seconds * self.tempo) + self.phase + move.phase

    def progress(self, move: Move) -> np.ndarray:
        """How far the move has gone at each time, from 0 to 1."""
        times, length = self.times, self.times[-1]
        if move.timing == "hold":
            return np.ones_like(times)
        if move.timing == "repeat":
            return _ease(0.5 - 0.6 * np.cos(2 * np.pi * self.cycles(move)))
        if move.timing == "visit":
            seconds = min(move.seconds * self.tempo, 0.48 * length)
            pause = self.pause * min(1.1 * length - 2 * seconds, 3 * seconds**2)
            start = self.start * (1.1 * length - 2 * seconds - pause) - 0.05 * length
            return _ease((times - start) / seconds) - _ease((times - start - pause) / seconds - 1)
        seconds = min(move.seconds * self.tempo, length)
        reached = _ease((times - self.start * (length - seconds)) / seconds)
        return reached if move.timing == "reach" else 1 - reached


def _vector(angles: Angles) -> tuple[np.ndarray, np.ndarray]:
    """The angles in the order of `ANGLES`, and which of them are given."""
    values, is_given = np.zeros(len(ANGLES), np.float32), np.zeros(len(ANGLES), bool)
    for name, value in angles.items():
        values[INDEX[name]], is_given[INDEX[name]] = value, True
    return values, is_given


def _wander(rng: np.random.Generator, times: np.ndarray, count: int) -> np.ndarray:
    """Smooth noise (T, count), of about unit variance."""
    frequencies, phases = rng.uniform(0.05, 0.7, (2, count)), rng.random((2, count))
    return np.sin(2 * np.pi * (times[:, None, None] * frequencies + phases)).sum(1)


def _idle_arms(routine: Routine, rng: np.random.Generator, schedule: _Schedule, angles: np.ndarray) -> None:
    """Now and then, arms that the routine leaves alone hold something, or move for balance."""
    sides = tuple(side for side in _SIDES if side not in routine.busy_arms)
    if not sides or rng.random() > (0.15 if routine.busy_arms else 0.6):
        return
    arm = _random_arm(rng)
    height = min(1, (35 if routine.busy_arms else 100) / np.hypot(arm["arm_forward"], arm["arm_side"]))
    arm |= {name: height * rng.uniform(0.5, 1) * arm[name] for name in ("arm_forward", "arm_side")}
    values, is_given = _vector(_on(sides[: rng.integers(1, 6)], arm))
    is_balancing = routine.moves and routine.moves[0].timing != "swing" and rng.random() < 0.4
    share = schedule.progress(routine.moves[0])[:, None] if is_balancing else 1
    angles += share * is_given * (values - angles)


def _jump(move: Move, schedule: _Schedule, crouch: np.ndarray, angles: np.ndarray) -> None:
    """A crouch, a flight and a landing, in place."""
    cycles = schedule.cycles(move)
    if move.timing == "visit":
        seconds = min(1.5 * move.seconds * schedule.tempo, schedule.times[-1])
        cycles = ((schedule.times - schedule.start * (schedule.times[-1] - seconds)) / seconds).clip(0, 1)
    from_apex = np.abs(cycles % 1 - 0.5) * 2
    lift = crouch[INDEX["lift"]] * (1 - (from_apex / 0.35) ** 2).clip(0)
    angles += np.sin(np.pi * (from_apex - 0.3).clip(0) / 0.7)[:, None] * crouch
    angles[:, INDEX["lift"]] = lift


def _gait_share(rng: np.random.Generator, times: np.ndarray) -> np.ndarray:
    """How far someone who travels is under way at each time. Some stand before they set off, or after."""
    if rng.random() < 0.5:
        return np.ones_like(times)
    moving = min(times[-1], max(1.2, rng.uniform(0.2, 0.8) * times[-1]))
    return _ease((moving - times) / 0.4 + 1)[:: _pick(rng, (1, -1))]


def _walk_up(rng: np.random.Generator, schedule: _Schedule, start: float, angles: np.ndarray) -> np.ndarray:
    """Add some steps before the time `start`, and return the speeds."""
    share, seconds, stride = (
        _ease((start - schedule.times) / 0.4),
        rng.uniform(0.95, 1.5),
        rng.uniform(10, 24),
    )
    for phase, side in zip((0, 0.5), _SIDES, strict=True):
        turns = 2 * np.pi * (schedule.times / seconds + schedule.phase + phase)
        angles[:, INDEX[f"{side}_thigh_forward"]] += share * stride * np.sin(turns)
        angles[:, INDEX[f"{side}_knee"]] += share * 22 * (1 + np.sin(turns + 1.7))
    return share * 0.06 * stride / seconds


def _angles(routine: Routine, rng: np.random.Generator, times: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """One performance's angles (T, ANGLES), and its speeds (T,) in metres a second."""

    def varied(angles: Angles) -> tuple[np.ndarray, np.ndarray]:
        values, is_given = _vector(angles)
        noise = rng.standard_normal(len(ANGLES))
        noise[-7:] = 0.8 * noise[-14:-7] + 0.6 * noise[-7:]  # the two sides differ little
        return values + _DEVIATION * noise, is_given

    schedule = _Schedule(times, rng.lognormal(0, 0.2), *rng.random(3))
    sits = routine.has_free_posture and rng.random() < 0.4
    posture, _ = varied(_POSTURES["seated"] if sits else routine.posture)
    usual, _ = _vector(routine.posture)
    angles = np.tile(np.where(_IS_ARM, (posture + usual) / 2, posture), (len(times), 1))
    vigour, gait = rng.uniform(0.75, 1.12), _gait_share(rng, times) if routine.speed else np.ones_like(times)
    for move in routine.moves:
        values, is_given = varied(move.angles)
        if move.timing == "swing":
            carrier = gait if move.within is None else schedule.progress(routine.moves[move.within])
            sine = carrier * np.sin(2 * np.pi * schedule.cycles(move))
            angles += vigour * sine[:, None] * _vector(move.angles)[0]
        elif "lift" in move.angles:
            _jump(move, schedule, rng.uniform(0.5, 1.4) * is_given * values, angles)
        else:
            progress, change = schedule.progress(move), is_given * (values - angles)
            # People lean forwards as they sit down or get up.
            bend = abs(change[0, INDEX["left_knee"]] + change[0, INDEX["right_knee"]]) / 170
            lean = rng.uniform(5, 40) * min(bend, 1) * ("pitch" in move.angles and abs(values[0]) < 20)
            angles += (1 + (vigour - 1) / 2) * progress[:, None] * change
            angles[:, INDEX["pitch"]] += lean * 4 * progress * (1 - progress)
    if routine.speed or (routine.moves and "lift" in routine.moves[0].angles):
        angles[:, INDEX["heading"]] += rng.normal(0, 35) * (rng.random() < 0.6) * times
    _idle_arms(routine, rng, schedule, angles)
    angles += rng.uniform(0.05, 0.45) * _DEVIATION * _wander(rng, times, len(ANGLES))
    angles[:, INDEX["heading"]] += rng.uniform(0, 8) * _wander(rng, times, 1)[:, 0]
    speeds = gait * routine.speed * rng.lognormal(0, 0.2)
    goes_down = routine.posture is _POSTURES["standing"] and any(
        move.timing == "reach" and "left_knee" in move.angles for move in routine.moves
    )
    if goes_down and rng.random() < 0.35:  # people walk to where they sit down, or fall
        speeds = _walk_up(rng, schedule, times[np.argmax(schedule.progress(routine.moves[0]) > 0)], angles)
    return angles, speeds


def perform(routines: list[Routine], frames: int, rng: np.random.Generator) -> np.ndarray:
    """One performance of each routine, as joints (B, frames, 19, 3) over a floor at y = 0."""
    times = np.arange(frames, dtype=np.float32) / RATE
    angles, speeds = (
        np.array(part, np.float32)
        for part in zip(*(_angles(one, rng, times) for one in routines), strict=True)
    )
    joints = joints_of(angles, rng)
    heading = np.radians(angles[..., INDEX["heading"]])
    steps = np.stack([np.sin(heading), 0 * heading, np.cos(heading)], 2) * (speeds / RATE)[..., None]
    supports = joints[:, :, ANKLES].mean(2) * rng.uniform(0.4, 1, (len(routines), 1, 1))
    root = np.where(speeds.any(1)[:, None, None], steps.cumsum(1), -supports)
    root[..., 1] = angles[..., INDEX["lift"]] / 100 - joints[..., 1].min(2)
    by_hands = np.array([routine.is_held_by_hands for routine in routines])
    root[by_hands] = -joints[by_hands][:, :, WRISTS].mean(2)
    return (joints + root[:, :, None]).astype(np.float32)
