"""Spread an engine's shards over a Dask cluster. `cluster` and `arrays` load without Dask."""
