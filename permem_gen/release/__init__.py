"""Exports and releases: Parquet shards with their card, training examples, and the upload to the Hub."""

from permem_gen.benchmark.formats import FORMATS

# Two exports need more than the benchmark's schema, and so are written here. Add any other to `FORMATS`.
EXPORTS = {
    "parquet": "permem_gen.release.parquet:write_release",
    **{name: f"permem_gen.benchmark.formats.{format.write}" for name, format in FORMATS.items() if format.write},
    "sft": "permem_gen.release.sft:write_sft",
}
