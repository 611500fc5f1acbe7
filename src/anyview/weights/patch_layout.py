"""The log-polar patch that gift-polar's weights are trained on, for both of the network's back ends."""

ANGLES = 32
RINGS = 16
INNER_RADIUS = 1.2  # in units of the keypoint's frame
RING_STEP = 0.2  # log of the ratio between neighbouring radii; near 2 pi / ANGLES, so cells are square
LEVEL_PIXEL_PER_RADIUS = 0.16  # coarser levels blur detail away; finer ones alias
BARE_SCALE = 1.0  # pixels; a point without a scale is read at this one and at larger ones
BARE_RINGS = RINGS + 6
PATCH_VARIANCE_FLOOR = 1e-7  # of grey values from 0 to 1
RING_VARIANCE_FLOOR = 0.02  # of the standardised patch; a plain ring stays plain
HEAD_CHANNELS = (8, 16, 24)  # of the two bilinear factors and of the group feature
