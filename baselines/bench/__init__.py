"""The benchmark that compares stores: `memdock bench` and `memdock compare`."""
