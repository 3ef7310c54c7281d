"""A judge that needs no key and no torch: a logistic model over how an entry's words and values match a fact's."""
