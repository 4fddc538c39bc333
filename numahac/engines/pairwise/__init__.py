"""Linkages as a mean or a maximum over pairs of points: scans of rows of distances."""
