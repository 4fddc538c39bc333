"""From a file to points or distances, with names and an account of what was read.

Only `formats`, `arrays` and `dataset` load without the `cli` extra.
"""
