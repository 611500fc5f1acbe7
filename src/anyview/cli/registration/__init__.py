"""`align`, `warp`, `stack` and `mosaic`."""

from anyview.cli.registration.align import align
from anyview.cli.registration.mosaic import mosaic
from anyview.cli.registration.stack import stack
from anyview.cli.registration.warp import warp

__all__ = ["align", "mosaic", "stack", "warp"]
