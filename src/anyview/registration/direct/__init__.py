"""Direct methods, which refine a transform on the pixels' intensities once the images nearly line up."""
