"""Training the descriptor: its data, losses and loop."""
