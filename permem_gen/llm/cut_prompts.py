"""Notices a server that cuts prompts to its context in silence. Only the tokens that it counts show this.

Ollama first drops whole earlier messages, which can leave a count far below its context size.
"""

from permem_gen.core.errors import PermemError
from permem_gen.core.tokens import count_tokens
from permem_gen.llm.backend import Request

# A lower count is believed only of a server that is seen to count, as some proxies give one figure for every call.
_SMALLEST_CONTEXT = 250
_CHARACTERS_PER_TOKEN = 4
_MARGIN = 0.9


class CutPrompts:
    def __init__(self, context_tokens: int | None) -> None:
        """A prompt that is known to fit the context is never doubted."""
        self._context = context_tokens or 0
        self._most_counted = 0
        self._counts_differ = False

    def check(self, request: Request, counted: int) -> None:
        at_a_ceiling = counted >= self._most_counted and _is_a_context_size(counted)
        self._counts_differ |= self._most_counted not in (0, counted)
        self._most_counted = max(self._most_counted, counted)
        if counted < _SMALLEST_CONTEXT and not self._counts_differ:
            return
        text = request.text
        if counted > text.count(" ") and (not at_a_ceiling or counted >= _MARGIN * len(text) / _CHARACTERS_PER_TOKEN):
            return
        # Every word takes a token. Where the count is suspect in itself, a closer estimate is safe to use.
        least: float = len(text.split())
        if at_a_ceiling:
            least = max(least, min(count_tokens(text), len(text) / _CHARACTERS_PER_TOKEN))
        if counted < _MARGIN * least and (size := count_tokens(text)) > self._context:
            raise PermemError(
                f"the server read only {counted:,} tokens of a prompt of about {size:,}, so its context size is too "
                "small. Raise it (Ollama: OLLAMA_CONTEXT_LENGTH or num_ctx), then run the same command again. If it "
                "is large enough, give it as context_tokens in the config."
            )


def _is_a_context_size(tokens: int) -> bool:
    """A power of two, or one less, which leaves room for a first token."""
    return tokens.bit_count() == 1 or (tokens + 1).bit_count() == 1
