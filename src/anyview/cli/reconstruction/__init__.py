"""`collect`, `reconstruct` and `locate`."""

from anyview.cli.reconstruction.collect import collect
from anyview.cli.reconstruction.locate import locate
from anyview.cli.reconstruction.reconstruct import reconstruct

__all__ = ["collect", "locate", "reconstruct"]
