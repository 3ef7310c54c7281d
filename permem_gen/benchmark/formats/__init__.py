"""The formats of a benchmark on disk, one module or package each."""
