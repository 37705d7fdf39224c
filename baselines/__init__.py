"""The built-in memory stores, and the benchmark that compares stores."""
