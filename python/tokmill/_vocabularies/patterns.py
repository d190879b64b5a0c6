"""The meaning of `pattern=`."""

from .openai import BUILT_IN

# A dot is not among them, because names have it too, as in "gpt-4.1".
_REGEX_SYNTAX = frozenset("\\[(|*+?{^$")


def regex_of(pattern: str) -> str:
    """The regex for `pattern`, which is either that or the name of a built-in encoding."""
    if not isinstance(pattern, str):
        raise TypeError(f"pattern must be a str, not {type(pattern).__name__}")
    if pattern in BUILT_IN:
        return BUILT_IN[pattern].pattern
    # As a regex, a word would match only itself, and all other text would have no tokens.
    if _REGEX_SYNTAX.isdisjoint(pattern) and any(map(str.isalnum, pattern)):
        raise ValueError(f"the pattern {pattern!r} is neither a regex nor one of these names: {', '.join(BUILT_IN)}")
    return pattern
