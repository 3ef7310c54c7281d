"""LongMemEval (Wu et al., 2025): each question comes with its whole history."""

TIME = "%Y/%m/%d (%a) %H:%M"
