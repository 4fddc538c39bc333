"""A cover tree: exact nearest neighbours from the triangle inequality alone.

`nodes`, `search`, `bulk` and `changes` are compiled, and get all distances from a source.
"""

from numahac.spatial.covertree.index import CoverTree

__all__ = ["CoverTree"]
