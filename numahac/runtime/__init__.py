"""Topology, shared blocks, rings and processes. Nothing here knows of clustering."""
