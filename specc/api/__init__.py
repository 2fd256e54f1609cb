"""The Python API, which the command line uses too. `specc` exports its public names."""
