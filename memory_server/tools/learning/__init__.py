"""The tools `insights` and `evolve`, which turn memories and outcomes into lessons."""
