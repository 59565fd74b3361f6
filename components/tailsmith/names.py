"""The pattern of valid dataset names, and "did you mean" suggestions for misspelt names."""

import difflib
from collections.abc import Iterable

# Names become directories in the store: up to 80 characters, starting and ending with a letter or digit.
NAME_PATTERN = r"[^\W_](?:[\w.-]{0,78}[^\W_])?"
_MAX_LISTED_CHOICES = 30


def find_closest_choice(word: object, choices: Iterable[object]) -> str | None:
    """Return the one of `choices` most similar to `word`, ignoring case, or None if none is similar."""
    choice_by_key = _index_by_casefold(choices)
    matches = difflib.get_close_matches(str(word).casefold(), choice_by_key, n=1)
    return choice_by_key[matches[0]] if matches else None


def format_choices(choices: Iterable[object]) -> str:
    """Return "choose from: a, b" with the first 30 of `choices`, for the end of an error message."""
    names = list(_index_by_casefold(choices).values())
    if not names:
        return "there are none to choose from"
    ellipsis = ", …" if len(names) > _MAX_LISTED_CHOICES else ""
    return f"choose from: {', '.join(names[:_MAX_LISTED_CHOICES])}{ellipsis}"


def format_suggestion(word: object, choices: Iterable[object]) -> str:
    """Return "did you mean 'x'?" if one of `choices` is similar to the unknown `word`, else list them."""
    choices = list(choices)
    closest = find_closest_choice(word, choices)
    return format_choices(choices) if closest is None else f"did you mean {closest!r}?"


def _index_by_casefold(choices: Iterable[object]) -> dict[str, str]:
    return {str(choice).casefold(): str(choice) for choice in choices}
