"""rarefy beside its peers. From the top of the checkout: `python -m benchmarks.suite --help`."""
