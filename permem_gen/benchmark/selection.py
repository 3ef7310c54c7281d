"""Which part of a benchmark a job works on."""

from permem_gen.benchmark.dataset import Benchmark
from permem_gen.benchmark.schema import User, Variant
from permem_gen.benchmark.splits import Split
from permem_gen.core.errors import InputError
from permem_gen.core.settings import Count, Name, OneOrMore, Settings


class Selection(Settings):
    """`split` and `user` each narrow the users down, and `users` then takes the first so many."""

    split: Split | None = None
    """Only the users of this split."""
    user: OneOrMore[Name] = []
    """Only the users with these ids."""
    users: Count | None = None
    """Only the first so many users, of those that `split` and `user` leave."""
    sessions: Count | None = None
    """Only each user's first so many sessions."""
    cutoffs: Name | None = None
    """A table of each user's last session before the shift, which the paper's layout does not record."""

    def candidates(self, benchmark: Benchmark) -> list[str]:
        """The ids that `split` and `user` allow."""
        for user in self.user:
            benchmark.require_user(user)
        named = [user for user in benchmark.user_ids if not self.user or user in self.user]
        chosen = [user for user in named if not self.split or benchmark.splits[user] == self.split]
        if not chosen:
            cause = "None of those users is in it" if self.user else "It takes three unrelated users to fill them all"
            raise InputError(f"{benchmark.name} has no user for the split '{self.split}'. {cause}: leave out --split.")
        return chosen


def scored_part(user: User, variant: Variant, sessions: int | None) -> User:
    kept = (user.before_shift() if variant == "static" else user).sessions[:sessions]
    return user.model_copy(update={"sessions": kept})
