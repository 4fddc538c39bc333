"""Split points into parts by a tree of boundaries: Voronoi, kd or grid."""

from numahac.spatial.partitioning.build import partition
from numahac.spatial.partitioning.result import Partition

__all__ = ["Partition", "partition"]
