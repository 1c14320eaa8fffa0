"""Made-up data, servers and players that the tests and the benchmarks share."""
