from collections import Counter

import permem_gen


def test_it_is_twenty_twins_with_long_histories_and_passes_its_audit():
    reference = permem_gen.load("reference")
    users = list(reference)
    assert Counter(reference.splits.values()) == {"train": 14, "validation": 4, "test": 2}
    assert all(len(user.sessions) >= 60 and user.shift for user in users)
    for first, second in zip(users[::2], users[1::2], strict=True):
        assert (first.persona, reference.splits[first.id]) == (second.persona, reference.splits[second.id])
    audit = permem_gen.audit(reference)
    values = {check.name: check.value for check in audit.checks}
    assert audit.failed == []
    assert max(values["length"], values["domain"]) <= 0.6 and values["words"] <= 0.75
