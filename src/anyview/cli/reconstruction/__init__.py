"""`collect`, `reconstruct`, `locate`, `densify` and `orthophoto`."""

from anyview.cli.reconstruction.collect import collect
from anyview.cli.reconstruction.densify import densify
from anyview.cli.reconstruction.locate import locate
from anyview.cli.reconstruction.orthophoto import orthophoto
from anyview.cli.reconstruction.reconstruct import reconstruct

__all__ = ["collect", "densify", "locate", "orthophoto", "reconstruct"]
