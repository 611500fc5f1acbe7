"""The shipped safetensors files and their model card. Imports nothing of anyview."""

from pathlib import Path

SHIPPED, SHIPPED_DENSE = SHIPPED_NAMES = "gift-polar", "gift-dense"
FOLDER = Path(__file__).parent
