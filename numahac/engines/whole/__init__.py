"""Loops that read a whole row of stored distances for each merge.

They keep no candidate lists, so their time depends on the number of points and hardly on the data.
"""
