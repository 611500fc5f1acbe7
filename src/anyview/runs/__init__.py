"""Resumable training runs, for both jobs. Needs the train extra."""
