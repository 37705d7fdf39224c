import sys

import numpy as np

from memory_server.search.vectors import differing_bits


def test_comparing_signs_counts_bits_and_keeps_its_references():
    some, others = np.zeros((1, 48), np.uint8), np.full((2, 48), 3, np.uint8)
    before = sys.getrefcount(None)
    for _ in range(500):
        assert differing_bits(some, others).tolist() == [[96, 96]]
    assert sys.getrefcount(None) > before - 400
