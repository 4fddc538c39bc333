"""Linkages whose clusters are centres: scans of sketches, and no matrix."""
