"""A priority queue over slots in which any slot's key can change: a tree of pairwise winners."""

from typing import NamedTuple

import numpy as np

from numahac.arrays import Doubles, Longs, unsigned
from numahac.jit import inlined
from numahac.simd import highest_bit


class Tournament(NamedTuple):
    """Node 1 is the root, node i has children 2i and 2i + 1, and the second half are the slots."""

    keys: Doubles
    winners: Longs


def new_tournament(slots: int) -> Tournament:
    """Return a queue in which every key is infinite."""
    keys = np.empty(2 * slots)
    keys.fill(np.inf)
    return Tournament(keys, np.zeros(2 * slots, np.int64))


@inlined
def top(queue: Tournament) -> tuple[int, float]:
    """Return the slot with the smallest key, and that key."""
    return queue.winners[1], queue.keys[1]


@inlined
def upcoming(queue: Tournament, slot: int) -> int:
    """Return the winner of the 32nd of the tree that holds `slot`: it will soon be on top."""
    node = len(queue.keys) // 2 + slot
    return queue.winners[node >> max(0, highest_bit(node) - 5)]


@inlined
def key_of(queue: Tournament, slot: int) -> float:
    return queue.keys[len(queue.keys) // 2 + slot]


@inlined
def set_key(queue: Tournament, slot: int, key: float) -> None:
    keys, winners = queue
    one = unsigned(1)
    node = unsigned(len(keys) // 2 + slot)
    keys[node], winners[node] = key, slot
    while node > one:
        rival_key, rival = keys[node ^ one], winners[node ^ one]
        slot += (rival - slot) * (rival_key < key)  # arithmetic, as a branch here is a coin toss
        key = min(key, rival_key)
        node >>= one
        keys[node], winners[node] = key, slot
