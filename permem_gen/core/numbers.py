"""English numbers, however they are written."""

_SMALL = "zero one two three four five six seven eight nine ten eleven twelve thirteen fourteen fifteen sixteen"
_TEENS = "seventeen eighteen nineteen"
_TENS = "twenty thirty forty fifty sixty seventy eighty ninety"
_NUMBERS = {word: n for n, word in enumerate(f"{_SMALL} {_TEENS}".split())}
_NUMBERS |= {word: 10 * n for n, word in enumerate(_TENS.split(), 2)}
_NUMBERS |= {"twice": 2, "dozen": 12}
_MULTIPLES = {"hundred": 100, "thousand": 1000, "k": 1000, "grand": 1000, "lakh": 100_000, "million": 1_000_000}


def with_digits(tokens: list[str]) -> list[str]:
    """One spelling for each number: "eighty-five" is 85, and "9k" is 9000. Digits must be tokens of their own."""
    result: list[str] = []
    for before, token in zip(["", *tokens], tokens, strict=False):
        word = token.lower()
        if word in _MULTIPLES and result and result[-1][0].isdecimal():
            result[-1] = f"{float(result[-1]) * _MULTIPLES[word]:.12g}"
        elif 0 < _NUMBERS.get(word, 0) < 10 and _NUMBERS.get(before.lower(), 0) >= 20:
            result[-1] = str(int(result[-1]) + _NUMBERS[word])
        elif word[0].isdecimal() or (word in _NUMBERS and word != "one"):  # "one" is mostly a pronoun
            result.append(f"{float(_NUMBERS.get(word, word)):.12g}")
        else:
            result.append(token)
    return result
