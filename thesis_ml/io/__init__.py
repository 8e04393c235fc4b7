"""Reading and writing users' files."""

from thesis_ml.io.writing import csv_content, new_folder, write_atomically, write_csv, write_new

# Lazy, so that the command starts without its heavy dependencies.
lazy from thesis_ml.io.functions import load_function
lazy from thesis_ml.io.images import UnreadableImageWarning, find_images, read_image
lazy from thesis_ml.io.tables import TableWarning, read_table
lazy from thesis_ml.io.tagged_images import TaggedImages, read_tagged_images

__all__ = [
    "TableWarning",
    "TaggedImages",
    "UnreadableImageWarning",
    "csv_content",
    "find_images",
    "load_function",
    "new_folder",
    "read_image",
    "read_table",
    "read_tagged_images",
    "write_atomically",
    "write_csv",
    "write_new",
]
