"""The shipped safetensors files and their model card. Imports nothing of anyview."""

from pathlib import Path

SHIPPED, SHIPPED_DENSE = "gift-polar", "gift-dense"
SHIPPED_NAMES = SHIPPED, SHIPPED_DENSE, "gift-polar-v1"  # the last is kept for descriptors stored with it
FOLDER = Path(__file__).parent
