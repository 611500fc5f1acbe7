"""Detect, describe, pair up, verify, align."""
