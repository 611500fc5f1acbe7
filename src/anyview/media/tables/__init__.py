"""Text and CSV files, as users type them and spreadsheets save them."""

from anyview.media.tables.csv_files import number, read_table, table_row, writing_table
from anyview.media.tables.point_lists import move_points
from anyview.media.tables.text import read_text

__all__ = ["move_points", "number", "read_table", "read_text", "table_row", "writing_table"]
