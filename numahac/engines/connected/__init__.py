"""Clustering in which only neighbours in a graph may merge."""
