"""Scorers that know nothing of anyview's insides, and so serve any matcher or any release."""
