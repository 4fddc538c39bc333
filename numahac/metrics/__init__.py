"""Metrics, and the points that they are measured on."""
