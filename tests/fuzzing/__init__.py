"""Random programs with their answers from dense NumPy, for the property tests and `make fuzz`."""
