"""Recording the calls of a function without changing what it does."""


def record_calls(monkeypatch, owner, name):
    """Wrap the function `name` of `owner`, and return a list that gets each call's positional arguments."""
    original = getattr(owner, name)
    calls = []

    def record_and_call(*args, **kwargs):
        calls.append(args)
        return original(*args, **kwargs)

    monkeypatch.setattr(owner, name, record_and_call)
    return calls
