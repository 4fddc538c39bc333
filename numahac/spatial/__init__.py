"""Structures over points that are useful without clustering: partitions and the cover tree."""
