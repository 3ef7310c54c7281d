"""Which part of a benchmark a job works on."""

from permem_gen.benchmark.schema import User, Variant


def scored_part(user: User, variant: Variant, sessions: int | None) -> User:
    kept = (user.before_shift() if variant == "static" else user).sessions[:sessions]
    return user.model_copy(update={"sessions": kept})
