"""Finished dendrograms."""
