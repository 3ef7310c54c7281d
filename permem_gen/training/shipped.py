"""Refits the weights that ship: `python -m permem_gen.training.shipped`. The test users of `reference` are left out."""

from permem_gen.benchmark.loading import load
from permem_gen.benchmark.schema import User
from permem_gen.core.embeddings import DEFAULT_EMBEDDER, embedder
from permem_gen.scoring.fitted import FILE_NAME
from permem_gen.scoring.gates.recurrence import weights as gate_weights
from permem_gen.scoring.linear import write_weights
from permem_gen.scoring.memories.selective import weights as memory_weights
from permem_gen.training import recurrence
from permem_gen.training.selective import training as selective

NAME = "reference and sample"


def fitted_users() -> list[User]:
    reference = load("reference")
    return [*(user for user in reference if reference.splits[user.id] != "test"), *load("sample")]


def main() -> None:
    users = fitted_users()
    gates, gate_figures = recurrence.fitted(NAME, users, embedder(DEFAULT_EMBEDDER))
    write_weights(gate_weights.SHIPPED / FILE_NAME, gates)
    memory, memory_figures = selective.fitted(NAME, users, embedder(DEFAULT_EMBEDDER), print)
    write_weights(memory_weights.SHIPPED / FILE_NAME, memory)
    for name, figures in (gate_figures | memory_figures).items():
        print(name, {key: round(value, 3) for key, value in figures.items()})


if __name__ == "__main__":
    main()
