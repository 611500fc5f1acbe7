"""From a layout to pixels: the canvas, exposure, seams and blending."""
