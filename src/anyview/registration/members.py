"""What stacks and mosaics ask of the members of an image set."""

from anyview.errors import AnyviewError
from anyview.media.image_sets import Member
from anyview.media.images import Image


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
