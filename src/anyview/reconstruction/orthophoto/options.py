"""The thresholds of the surface model and the orthophoto. A cell is one of the surface model's own pixels."""

from dataclasses import dataclass


@dataclass(frozen=True)
class OrthophotoOptions:
    """The thresholds of every stage."""

    # An image is used if its optical axis is within this angle of straight down,
    max_tilt_deg: float = 62.0
    # and it colours only ground that it sees within this one.
    max_ray_tilt_deg: float = 65.0
    # A pixel may be at most this many times finer than the images' own.
    max_oversampling: float = 4.0
    # A tile has at most this many pixels along a side, and that many cells.
    max_tile_pixels: int = 2048
    max_tile_cells: int = 1024
    # The overview has at most this many pixels along a side.
    max_overview_side: int = 768
    # Ground is drawn where this many images show it,
    min_overlap: int = 2
    # and measured points enclose it or lie within this share of the flying height.
    max_extrapolation_ratio: float = 0.06
    # A gap between measured points is bridged if it is at most twice this share wide.
    max_gap_ratio: float = 0.3
    # The surface model has a height up to this many cells from a measured point.
    max_interpolation_cells: int = 24
    # A cell's height is the mean of the points that lie within this many cell sides of its highest.
    top_layer_cells: float = 3.0
    # Each place is coloured from among this many images, those that see it most steeply.
    num_candidates: int = 7
    # A cell is hidden if the surface rises by this many cell sides above the camera's line of sight,
    occlusion_tolerance_cells: float = 3.0
    # at most this many cells away.
    max_occlusion_reach_cells: int = 512
    # An image gives way to others within this share of its side from its edge.
    edge_ratio: float = 0.04
    # Seams are feathered by a Gaussian of this standard deviation.
    seam_sigma_cells: float = 3.0
    # Ground that is hidden from every camera and has no point within this many cells is left empty,
    max_measured_gap_cells: int = 4
    # if a square of this side fits into it.
    min_hidden_side_cells: int = 15
    # An image that colours fewer cells of a tile is read from its shrunk copy.
    min_cells_for_full_size: int = 400
    # Gains are evened in this many rounds. Then each image is matched to the mean of all in a Gaussian window
    # of this share of its side, by a factor of at most that.
    num_gain_rounds: int = 12
    shading_sigma_ratio: float = 0.04
    max_shading_factor: float = 1.4
