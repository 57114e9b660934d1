"""A hash table from 64-bit term keys to their positions in a list of keys."""

import numpy as np

from polytag.arrays import Array
from polytag.kernels import kernel, subroutine

# A slot holds the high half of a key, then the key's position plus one, so a look-up touches one cache line.
# The key's low bits choose the slot.
_LOW = np.uint64(0xFFFFFFFF)


def table_of(keys: Array, room: int = 0) -> Array:
    """A table that stays at most half full with `room` more keys."""
    table = np.zeros(2 << (len(keys) + room).bit_length(), np.uint64)
    _insert_all(table, keys)
    return table


def sieve_of(keys: Array) -> Array:
    """A bit for each key, among eight or more: it stays in cache, and turns away most keys that a table lacks."""
    sieve = np.zeros(1 << len(keys).bit_length(), np.uint8)
    _mark_all(sieve, keys)
    return sieve


@subroutine
def _bit(sieve: Array, key: np.uint64) -> tuple[np.uint64, np.uint64]:
    return (key >> np.uint64(32)) & np.uint64(len(sieve) - 1), key & np.uint64(7)


@subroutine
def passes(sieve: Array, key: np.uint64) -> int:
    """1 or 0, so that callers need no branch."""
    byte, bit = _bit(sieve, key)
    return np.int64(sieve[byte] >> bit) & 1  # type: ignore[return-value]


@subroutine
def home(table: Array, key: np.uint64) -> int:
    return np.int64(key) & (len(table) - 1)  # type: ignore[return-value]


@subroutine
def _slot(table: Array, key: np.uint64) -> int:
    slot = home(table, key)
    while table[slot] != 0 and (table[slot] ^ key) > _LOW:
        slot = (slot + 1) & (len(table) - 1)
    return slot


@subroutine
def find(table: Array, key: np.uint64) -> int:
    """The key's position, or -1."""
    return np.int64(table[_slot(table, key)] & _LOW) - 1  # type: ignore[return-value]


@subroutine
def find_or_add(table: Array, key: np.uint64, position: int) -> int:
    """The key's position, which becomes `position` if the key is new."""
    slot = _slot(table, key)
    if table[slot] == 0:
        table[slot] = (key & ~_LOW) | np.uint64(position + 1)
    return np.int64(table[slot] & _LOW) - 1  # type: ignore[return-value]


@kernel
def _mark_all(sieve: Array, keys: Array) -> None:
    for key in keys:
        byte, bit = _bit(sieve, key)
        sieve[byte] |= np.uint64(1) << bit


@kernel
def _insert_all(table: Array, keys: Array) -> None:
    for position in range(len(keys)):
        find_or_add(table, keys[position], position)
