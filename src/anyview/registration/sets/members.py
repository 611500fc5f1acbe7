"""What stacks and mosaics ask of the members of an image set."""

import re
from collections.abc import Iterable, Mapping, Sequence

from anyview.errors import AnyviewError
from anyview.media.image_sets import ImageSet, Member
from anyview.media.images import Image

_NAMES_LISTED = 3


def describe_bands(image: Image) -> str:
    """Say what a viewer's image holds at each pixel, alpha aside. Images can be joined if this is equal."""
    shown = image.shown().without_alpha()
    planes = [
        f"{length} in {axis}" for axis, length in shown.sizes.items() if axis not in ("channel", "y", "x")
    ]
    return f"{shown.bands} bands of {shown.dtype}" + (f" ({', '.join(planes)})" if planes else "")


def check_same_bands(image: Image, like: Image) -> None:
    """Refuse an image that cannot go into one result with another."""
    if describe_bands(image) != describe_bands(like):
        raise AnyviewError(f"has {describe_bands(image)}, and the others have {describe_bands(like)}")


def reason_left_out(member: Member, error: AnyviewError) -> str:
    """Give an error's message without the file's path, since the member's name goes with it."""
    return str(error).removeprefix(f"{member.path}: ")


def check_same_count(others: ImageSet, count: int) -> None:
    """Refuse a set to which a job's layout cannot be applied, since it has another number of images."""
    if len(others) != count:
        raise AnyviewError(f"the layout is of {count} pictures, and {len(others)} were given")


def open_counterpart(member: Member, size: tuple[int, int]) -> Image:
    """Open an image that is to take the place of one of this size."""
    image = member.open()
    if image.size != size:
        sizes = ("{}x{}".format(*one) for one in (image.size, size))
        raise AnyviewError(
            "{}: is {}, but its place in the layout is {}".format(member.path or member.name, *sizes)
        )
    return image


def grouped_warnings(warnings: Mapping[str, Iterable[str]]) -> list[str]:
    """Give each image's warnings under its name. Those that differ only in figures are said once."""
    groups: dict[str, list[tuple[str, str]]] = {}
    for name, lines in warnings.items():
        for line in lines:
            groups.setdefault(re.sub(r"\d+", "", line), []).append((name, line))
    return [f"{some_names([name for name, _ in group])}: {group[0][1]}" for group in groups.values()]


def some_names(names: Sequence[str]) -> str:
    """List names for a message, and count those past the first few."""
    more = f" and {len(names) - _NAMES_LISTED} more" * (len(names) > _NAMES_LISTED)
    return ", ".join(names[:_NAMES_LISTED]) + more
