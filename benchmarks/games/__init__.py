"""Games that only the benchmarks play."""
