"""What stacks and mosaics share: their members, the choice of one kind of transform, and their result."""
