"""The merge loop, and the ways to answer its questions. Nothing here knows of processes."""
