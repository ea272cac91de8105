"""The steps of the reader, in the order that :mod:`flexlib.structures.reader` lists."""
