"""Only plain prose passes: nothing that Slack, Markdown or a browser would act on."""

import re
from collections.abc import Iterable

MAX_TEXT_LENGTH = 2000
"""Characters. Several times the paragraph that a model is asked for."""

PUNCTUATION = r""".,;:()\[\]'"%=+/?!$^<>~_\-"""
TYPOGRAPHY = "\u2010\u2011\u2013\u2014\u2212\u2018\u2019\u201c\u201d\u00a0\u2009\u202f\u00d7"
SYMBOLS = "≈±≤≥β⁰¹²³⁴⁵⁶⁷⁸⁹⁻"
PLAIN_NAME = re.compile(r"\w[\w:.-]*")
MARKUP = re.compile(
    rf"""
      [^A-Za-z0-9\ \n{PUNCTUATION}{TYPOGRAPHY}{SYMBOLS}]
    | [<>~](?!=?\ ?[-+$\u2212]?\.?\d)               # except as a comparison with a number
    | <\S*>
    | (?<![A-Za-z0-9])_ | _(?![A-Za-z0-9])          # except inside a name
    | \[(?![^\]]*\d[^\]]*\]) | \]\(                 # except around an interval
    | // | :\w+: | [a-z]:[a-z]
    | (?<!PP)\.[A-Za-z]{{2}}                        # an address, which Slack would link
    | ^\s*(?:[-+>=]|\d+[.)]\s)                      # a list, quotation or rule
    """,
    re.VERBOSE | re.MULTILINE,
)


def find_markup(text: str, names: Iterable[str]) -> str | None:
    """The first piece of markup, if there is any. The card's own names, such as `3:412:A:G`, are none."""
    for name in sorted(filter(PLAIN_NAME.fullmatch, names), key=len, reverse=True):
        text = re.sub(rf"(?<!\w){re.escape(name)}(?!\w)", "0", text)
    found = MARKUP.search(text)
    return found[0] if found else None
