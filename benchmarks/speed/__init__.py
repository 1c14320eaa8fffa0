"""Our trainer and evaluator against their peers. docs/performance.md gives the method."""
