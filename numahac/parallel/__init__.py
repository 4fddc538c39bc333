"""Spreads an engine's work over a team."""
