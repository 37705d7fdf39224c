"""`memdock setup`: connecting other programs."""
