"""Results on disk, as netCDF. docs/files.md gives the schema.

The schema is spelt out in `writer.py` and in one reader for each format, and does not follow the fields in memory.
A change to it takes a new version number in the writer, and one more reader, listed in `reader.py`.
"""
