"""Reading files as people really save them, and writing files that are safe to open."""

from modaudit.files.flags import parse_flag
from modaudit.files.tables import read_table
from modaudit.files.text import read_text
from modaudit.files.writing import write_csv, write_json

__all__ = ["parse_flag", "read_table", "read_text", "write_csv", "write_json"]
