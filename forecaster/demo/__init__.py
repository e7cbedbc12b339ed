"""A generated ED network, for the demo, tests and benchmarks."""
