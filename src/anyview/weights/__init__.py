"""The shipped safetensors files and their model card. Imports nothing of anyview."""

from pathlib import Path

SHIPPED, SHIPPED_DENSE = "gift-polar", "gift-1"
# The last two ship so that descriptors which were stored with them can still be matched.
SHIPPED_NAMES = SHIPPED, SHIPPED_DENSE, "gift-6", "gift-dense", "gift-polar-v1"
FOLDER = Path(__file__).parent
