"""Restores a known message that somebody retyped with mistakes, or cut off as they copied it."""

import re
from collections.abc import Iterator
from difflib import SequenceMatcher
from functools import cache
from itertools import chain, islice, takewhile

from jupyter_gpudoc.rules.registry import signatures
from jupyter_gpudoc.rules.status_text import spellings

# Nobody retypes more than a few lines.
_RETYPED_BYTES, _COPIED_BYTES = 2000, 16_000
# Shorter phrases might be alike by chance.
_FEWEST_WORDS, _FEWEST_BYTES = 3, 18
# Of a phrase's start, and of its end, which many ordinary lines begin with.
_FEWEST_KEPT = {1: 14, -1: 20}
_WORD = re.compile(rb"\w+")
_SPACED_COLON = re.compile(rb"(?<=Error) +:")
# A traceback that was copied without its last line, or no more than the line that raised.
_ENDS_AT_RAISE = re.compile(
    rb"(\A|line \d+, in \S+\n)\s*raise (\w+Error)\((\"[^\n{}]*\"|'[^\n{}]*')\)\s*\Z"
)


def respelled(blocks: Iterator[bytes]) -> Iterator[bytes]:
    first = list(islice(blocks, 2))
    if len(first) == 1 and len(first[0]) <= _COPIED_BYTES:
        body = first[0].strip().removesuffix(b"...").removesuffix("…".encode()).rstrip()
        whole = _cut_off(body[::-1], -1)[::-1] + body + _cut_off(body, 1)
        first = [first[0].replace(body, whole, 1)]
    yield from map(_retyped, chain(first, blocks))


def _retyped(text: bytes) -> bytes:
    if len(text) > _RETYPED_BYTES:
        return text
    text = _ENDS_AT_RAISE.sub(_as_printed, _SPACED_COLON.sub(b":", text))
    return b"\n".join(map(_restored, text.split(b"\n")))


def _cut_off(text: bytes, direction: int) -> bytes:
    """The rest of the phrase within which the text ends. Backwards, it is its start."""
    end, fewest = text[-200:].lower(), _FEWEST_KEPT[direction]
    for start in range(len(end) - fewest + 1):
        kept = end[start:]
        known = _by_start(direction).get(kept[:fewest], ())
        rests = [each[len(kept) :] for each in known if each.lower().startswith(kept)]
        if rests:
            # The phrases may part again, and only what they share is certain.
            shared = takewhile(lambda column: len(set(column)) == 1, zip(*rests, strict=False))
            rest = bytes(column[0] for column in shared)
            is_in_a_word = re.fullmatch(rb"\w\w", kept[-1:] + rest[:1])
            # Whole words may be all that was said, unless they are most of an error's message.
            is_most = 2 * len(rest) <= len(kept) and b"error" in end[:start].rpartition(b"\n")[2]
            return rest if (is_in_a_word and len(rest) <= len(kept)) or is_most else b""
    return b""


@cache
def _by_start(direction: int) -> dict[bytes, list[bytes]]:
    phrases: dict[bytes, list[bytes]] = {}
    anchors = (anchor for each in signatures().values() for anchor in each.anchors)
    for phrase in (each.encode()[::direction] for each in (*anchors, *spellings())):
        phrases.setdefault(phrase[: _FEWEST_KEPT[direction]].lower(), []).append(phrase)
    return phrases


def _as_printed(raising: re.Match[bytes]) -> bytes:
    before, kind, literals = raising.groups()
    return b"%s%s: %s\n" % (before, kind, re.sub(rb"[\"'] +[\"']", b"", literals[1:-1]))


def _restored(line: bytes) -> bytes:
    lower = line.lower()
    found = list(_WORD.finditer(lower))
    typed = [each[0] for each in found]
    known = set(typed)
    near = [
        (phrase, words)
        for phrase, words in _phrases()
        # At most one word may be missing, so the first two rule out most phrases quickly.
        if (words[0] in known or words[1] in known) and sum(w not in known for w in words) <= 1
    ]
    if any(phrase.lower() in lower for phrase, _ in near):
        return line
    for phrase, words in near:
        for first in range(len(typed) - len(words) + 1):
            if all(map(_is_typo, typed[first:], words)):
                return (
                    line[: found[first].start()]
                    + phrase
                    + line[found[first + len(words) - 1].end() :]
                )
    return line


def _is_typo(typed: bytes, word: bytes) -> bool:
    """Or the word itself. A prefix such as "un" makes another word, and so does a new number."""
    if typed == word:
        return True
    is_alike = len(word) > 4 and word.isalpha() and typed[0] == word[0]
    return is_alike and SequenceMatcher(None, typed, word).ratio() > 0.82


@cache
def _phrases() -> list[tuple[bytes, list[bytes]]]:
    """The long anchors, without the punctuation at their ends, and their words."""
    anchors = (anchor.encode() for each in signatures().values() for anchor in each.anchors)
    phrases = (re.sub(rb"^\W+|\W+$", b"", each) for each in anchors)
    split = ((each, _WORD.findall(each.lower())) for each in phrases if len(each) >= _FEWEST_BYTES)
    return [(phrase, words) for phrase, words in split if len(words) >= _FEWEST_WORDS]
