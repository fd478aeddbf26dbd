"""Turns text into the terms that keywords are matched by, in the same way for both databases.

English words are stemmed. Scripts that leave no spaces between words give each character and each
pair of neighbours, which needs no dictionary. An indexed token is a term behind two marks: one of
its base, and the level of how strongly the chunk bears on it.
"""

import re
import unicodedata
from collections import Counter
from itertools import pairwise

from Stemmer import Stemmer

from flowpen_core.knowledge.base import Base

IMPACTS = (0.6, 0.8, 1.0)
"""For each level. They follow BM25's curve at one, two and five mentions."""

_MAX_QUERY_TERMS = 200
_MAX_WORD_LENGTH = 64

_UNSPACED = (
    "\u0e01-\u0e4e\u0e81-\u0ecd\u1000-\u103f\u1780-\u17d3"  # Thai, Lao, Burmese, Khmer.
    "\u3005-\u3007\u3041-\u30fa\u30fc\uac00-\ud7a3"  # Japanese, and Korean, which joins particles.
    "\u3400-\u4dbf\u4e00-\u9fff\U00020000-\U000323af"
)
# To Python, the vowel signs of Indic scripts are not letters.
_RUN = re.compile(rf"([{_UNSPACED}]+)|((?:[^\W_{_UNSPACED}]+|[\u0900-\u0963\u0966-\u0dff]+)+)")
_ACCENTS = re.compile("[\u0300-\u036f\u0591-\u05bd\u05c1\u05c2\u064b-\u065f]")

_FILLERS = (
    "a about an and are as at be by can could did do does for from how i in is it me my of on or "
    "our please s should tell that the there this to us was we were what when where which who why "
    "will with would you your 的 了 吗 呢 吧 啊 是 我 你"
)
_QUESTION_WORDS = re.compile("请问|为什么|什么|怎么样|怎么|怎样|如何|哪些|哪里|多少")


def tokens_of_chunk(base: Base, text: str) -> str:
    """With spaces between. A mention counts for more in a short chunk."""
    mark, scale = _mark(base), 2 / (1 + len(text) / base.chunk_size)
    return " ".join(
        f"{mark}{(count * scale >= 1.5) + (count * scale >= 3.5)}{term}"
        for term, count in Counter(terms_of(text)).items()
    )


def tokens_of_query(base: Base, query: str) -> list[str]:
    """For each of its terms in turn, one token for each level."""
    telling = [term for term in terms_of(_QUESTION_WORDS.sub(" ", query)) if term not in _SKIPPED]
    terms = list(dict.fromkeys(telling or terms_of(query)))[:_MAX_QUERY_TERMS]
    return [f"{_mark(base)}{level}{term}" for term in terms for level in range(len(IMPACTS))]


def terms_of(text: str) -> list[str]:
    if not text.isascii():
        text = unicodedata.normalize("NFC", _ACCENTS.sub("", unicodedata.normalize("NFKD", text)))
    terms: list[str] = []
    for unspaced, word in _RUN.findall(text.casefold()):
        if word:
            terms.append(word[:_MAX_WORD_LENGTH])
        else:
            terms += [*unspaced, *map("".join, pairwise(unspaced))]
    stems: list[str] = Stemmer("english", 0).stemWords(terms)  # Threads cannot share one.
    return stems


def _mark(base: Base) -> str:
    """It keeps other bases' chunks out of the way. It need not be unique: readers check too."""
    return base.id[-4:]


_SKIPPED = frozenset(terms_of(_FILLERS))
