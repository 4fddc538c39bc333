"""The `covertree` engine: candidate lists, refilled by searches of one tree for each region."""
