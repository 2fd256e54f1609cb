"""specc beside its peers (`python -m benchmarks`), and against outside answers (`benchmarks.cases`)."""
