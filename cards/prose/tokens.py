"""Splits text into sentences, normalises spelling and notation, and masks a card's names."""

import re
from collections.abc import Mapping
from functools import cache
from importlib.resources import files

CHARACTERS = str.maketrans(
    dict(zip("\u2010\u2011\u2013\u2212\u2018\u2019\u00a0\u2009\u202f\n\u00d7", "----''    x", strict=True))
    | dict(zip("⁰¹²³⁴⁵⁶⁷⁸⁹⁻", "0123456789-", strict=True))
    | {"\u2014": " ; ", "≤": "<", "≥": ">", "≈": "~", "β": "beta", "\u201c": "", "\u201d": "", '"': ""}
)
REWRITES = [
    (re.compile(pattern), replacement)
    for pattern, replacement in (
        (r"\b(?:can't|can not)\b", "cannot"),
        (r"\bwon't\b", "will not"),
        (r"n't\b", " not"),
        (r"\b(there|it|that|what|here)'s\b", r"\1 is"),
        (r"'d\b", " would"),
        (r"'(?:s|d|ll|re|ve|m)\b|'", ""),
        (r"(?<=[a-z]{3})([iy])z(?=e|ing|ation)", r"\1s"),
        (r"\b(fav|neighb|behavi)or", r"\1our"),
        (r"\bco-(?=[a-z])", "co"),
        (r"\b(?:pp[. -]?)?h([0-4])\b|\bpp([0-4])\b", r"h\1\2"),
        (r"mendelian randomisation", "mr"),
        (r"standard deviations?|\bsds\b", "sd"),
        (r"(?:95 ?% )?(?:confidence|credible) (?:interval|limit|bound)s?|95 ?% (?=ci|interval)", " ci "),
        (r"\b(?:per|each|every|an?) (?:one|1)[ -](?=sd|unit)|\b(?:one|1)[ -](?=sd \w+ (?:in|of)\b)", "per "),
        (r"\b(?:five|5)[ -]?y(?:ears?)?\b", ""),
        (r"(?<=\d) ?x ?10\^?(?=-?\d)", "e"),
        (r"\b10\^(?=-?\d)", "1e"),
        (r"(?<=\d)(?:-| - )(?=\d)", " to "),
        (r" - ", " ; "),
        (r" per ?cent\b", "%"),
        (r"\bten ?fold\b", "ten times"),
        (r"\bquick (?=take|summary|read|note|update)", ""),
        (r"(?<=\bneither )(.*?)\bnor\b", r"\1or"),
        (r"\babsence of evidence,? (?:is )?not evidence of absence\b", "unknown"),
        (r"\bpleiotropy[ -]robust\b", "robust"),
        (r"\bprecedents?\b", "precedence"),
        (r"\bthan as\b", ", not"),
        (r"\bquestion mark\b", "unknown"),
        (r"\b(?:is|are) (?:outside|beyond|out of) (?:the )?scope\b", "is not assessed"),
        (r"\b(?:vs|e\.g|i\.e|et al)\.?(?= )", ""),
        (r"\bnon-?(?=causal|significant)", "not "),
        (r"(?<=[A-Za-z])-(?=[A-Za-z])|(?<=[\dA-Z])-(?=[A-Za-z])|(?<=[a-z])_(?=[a-z])", " "),
        (r"\b(?:rather than|instead of|as opposed to)\b", ", not"),
        (r"\bnot (?:only|just)\b(?=.*\bbut\b)", ""),
        (r" +", " "),
    )
]
NUMBER_WORDS = {
    **dict(
        zip(
            ["two", "three", "four", "five", "six", "seven", "eight", "nine", "ten", "eleven", "twelve"],
            range(2, 13),
            strict=True,
        )
    ),
    **dict(
        zip(
            ["twenty", "thirty", "forty", "fifty", "sixty", "seventy", "eighty", "ninety"],
            range(20, 100, 10),
            strict=True,
        )
    ),
}
NUMBER_WORD = re.compile(
    rf"\b(?:{'|'.join(list(NUMBER_WORDS)[2:])})\b(?! times lower| times (?:smaller|stricter|more scep))"
    r"|(?<!these )\b(?:two|three)(?! (?:sample|stage|distinct|separate|different|causal))"
    r"(?=(?: \w+){0,3} (?:snps|instruments|loci|outcomes|experiments|knockdowns|trials|drugs|sd"
    r"|cis variants)\b| times| fold| variants)"
    r"|(?<=one in )(?:two|three)|\b(?:one|single|lone)(?= (?:strong )?(?:cis(?: acting)? (?:variant"
    r"|snp|pqtl|instrument)|instrument)\b)"
)
"""Elsewhere "one", "two" and "three" are mostly pronouns. Larger number words are not in the vocabulary."""
SUFFIX = re.compile(
    r"(?:ations?|ions?|ments?|ness|ingly|ing|edly|ed|(?<=ic)ally|(?<!app)(?<!imp)ly|ors?|ers?|est"
    r"|es|(?<!s)s|e|y)$"
)
SENTENCE_END = re.compile(r"(?<!\bal\.)(?<!\bvs\.)(?<!e\.g\.)(?<!i\.e\.)(?<=[.!?])\s+|\n+")


def split_sentences(text: str) -> list[str]:
    return [sentence.strip() for sentence in SENTENCE_END.split(text) if sentence.strip()]


def mask_names(text: str, tokens: Mapping[str, str]) -> str:
    """Replace each lower-case name in `tokens` with its token, in any case, longest first."""
    names = "|".join(map(re.escape, sorted(tokens, key=len, reverse=True)))
    return re.sub(
        rf"(?<!\w)(?:{names})(?!\w)", lambda name: tokens.get(name[0].lower(), name[0]), text, flags=re.I
    )


def normalise_text(text: str, tokens: Mapping[str, str]) -> str:
    """Return `text` in lower case, in which only the tokens of names have capitals."""
    text = mask_names(text.replace("OR ", "odds ratio ").replace("OR=", "odds ratio ").lower(), tokens)
    text = text.translate(CHARACTERS)
    for pattern, replacement in REWRITES:
        text = pattern.sub(replacement, text)
    return NUMBER_WORD.sub(lambda word: str(NUMBER_WORDS.get(word[0], 1)), text).strip()


@cache
def get_stem(word: str) -> str:
    """Strip inflections until none is left or the stem would have under four letters."""
    while len(stem := SUFFIX.sub("", word)) >= 4 - word.endswith(("s", "e", "ed", "ing")) and stem != word:
        word = stem
    return re.sub(r"(?<=...)[iy]$|(?<=..([^aeious]))\1$", "", word)


def list_words(text: str) -> list[str]:
    return re.findall(r"(?<![\w.])(?:[A-Za-z]\w*|\d+(?!e[-+]?\d|[km]\b)[A-Za-z_]\w*)", text)


@cache
def load_stems() -> dict[str, frozenset[str]]:
    """Return the stems under each `## heading` of words.txt."""
    groups = files("cards.prose").joinpath("words.txt").read_text(encoding="utf-8").split("\n## ")[1:]
    return {
        heading: frozenset(map(get_stem, words.split()))
        for heading, _, words in (group.partition("\n") for group in groups)
    }


def is_in_vocabulary(word: str) -> bool:
    return word.isupper() or any(get_stem(word) in stems for stems in load_stems().values())


def get_content_stems(text: str) -> frozenset[str]:
    """Return the stems of `text` that are neither grammar nor general terms for evidence."""
    stems = load_stems()
    return frozenset(get_stem(word) for word in list_words(text)) - stems["Grammar"] - stems["Evidence"]
