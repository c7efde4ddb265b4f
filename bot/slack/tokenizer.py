"""Tokenises Slack markup, and distinguishes identifiers from stop words."""

import re
import unicodedata
from collections.abc import Callable, Sequence

MAX_WORDS_PER_NAME = 6
TOKEN = re.compile(r"<([^<>|]*)(?:\|([^<>]*))?>")
EMOJI = re.compile(r"(?<!\w):[a-z_+-][a-z0-9_+-]*:(?!\w)")
SEPARATOR = re.compile(r"[\s=<>&]+")
CLAUSE_SEPARATOR = re.compile(
    r"[,;?!\n\u2014]|(?<!vs)[.:]\s|\s[-\u2013]\s"
    r"|\s(?=(?:and|but) (?:what'?s?|how|which|is|are|does|do|the)\s)"
)
PUNCTUATION = "*_~`'\"\u2018\u2019\u201c\u201d()[]{}.:-\u2013@#"
LABELS = {"prot": "prot", "protein": "prot", "met": "met", "metabolite": "met", "trans": "trans"}
NUMBER = re.compile(r"(?=.*\d)[\doOlI]+")
"""Digits, possibly with a letter typed in place of one."""

STOP_WORDS = frozenset(
    """
    a able about activate actually affect affects afternoon again against ah ahead all already alright also
    although always am an analyse analyze and another any anybody anyone anything anyway anyways appreciate
    appreciated are aren't arent around as asap ask asked asking asks assess associated association at
    awesome balance basically be because been before being between biobank bit boss bot both briefly bro btw
    budget but buy by came can can't candidate cannot cant card cards causal causally cause causes causing
    cell cell-perturbation cell_perturbation cells chance check checked checking cheers ci cis cohort
    colleague come compare cool could couldn't couldnt curious data dataset dear deck decoy did didn't didnt
    dig digging disease do does doesn't doesnt doing don't done dont down drive driver drives driving drug
    dude each effect effects else er evaluate evening ever everyone evidence exactly experiment experiments
    explain favor favour fetch figure find fine folks for from fyi gene generate genetic genetically get
    getting gimme give go going gonna good got gotta grab great guess guys gwas h3 h4 had haha happen has
    hasn't have haven't having he heard hello help her here hey hi higher him his hit hits hiya hm hmm hmmm
    hope hoping how howdy hr i i'd i'll i'm i've id idea ideally idk if im impact in increase increases
    influence influences info information inhibit instead interested interesting into investigate involved
    is isn't isnt it it's its just kd kick kindly knock knock-down knockdown knocked knocking know later ld
    leads left lemme let let's lets level levels like link linked lmk lol look looking looks lot love lower
    lowering lowers make manager many mate matter matters may maybe me meeting mentioned metabolite might
    min mind minute moment more morning mr mri much must my myself need next nice no nor not now of off oh
    ok okay on once one only opinion or order other our ours out outcome over peek perhaps perturb
    perturbation ping plausible play plays please pls plz possible possibly pqtl pretty probably promising
    protect protects protein pull question quick quickly quite quotable quote r raise raises raising rather
    re real really reduce reduces regarding related relationship remaining remind report result results
    right risk rn role run running rush safe safety same say screen sd sec second see seem seems send she
    should show side slide slides snp so some somebody someone something soon sorry spent spin still study
    stuff such sure t1 take taking target targetcard targets tbh team tell test than thank thanks that
    that's the their them then there these they thing things think this tho those though thoughts through
    thx tmrw to today tomorrow tonight too top toxic try ty u uh um unsafe up ur us using verdict verify
    versus very via vs wait wanna want wanted wants was wasn't wasnt wat we we'd we'll we're we've week well
    were what what's whats when whenever where whether which while whip who wht why will with won't wonder
    wondered wondering world worth would wouldn't wrt yeah yep yes yet yo you you'd you'll you're your yours
    yup
    """.split()  # noqa: SIM905
)


def tokenize_text(text: str) -> list[str]:
    return [word for clause in tokenize_clauses(text) for word in clause]


def tokenize_clauses(text: str) -> list[list[str]]:
    """Return the words of each clause, without mentions and emoji, and with links reduced to labels."""
    text = TOKEN.sub(lambda token: " " if token[1][:1] in "@#!" else f" {token[2] or token[1]} ", text)
    text = re.sub(r"&(amp|lt|gt);", " ", unicodedata.normalize("NFKC", text)).replace("\u2019", "'")
    text = "".join(char for char in EMOJI.sub(" ", text) if char.isprintable() or char.isspace())
    return [words for clause in CLAUSE_SEPARATOR.split(text) if (words := _split_words(clause))]


def _split_words(clause: str) -> list[str]:
    words: list[str] = []
    for piece in SEPARATOR.split(clause):
        word = piece.strip(PUNCTUATION).removesuffix("'s")
        if words and words[-1].lower() in LABELS and NUMBER.fullmatch(word):
            words[-1] = f"{LABELS[words[-1].lower()]} {word}"
        elif any(char.isalnum() for char in word):
            words.append(word)
    return words


def is_stop_word(word: str) -> bool:
    return word.lower() in STOP_WORDS


def is_identifier(word: str) -> bool:
    """Return True for a word such as PROT_0123, dcm-02 or LMNA: it has a digit or is in upper case."""
    has_letter = any(char.isalpha() for char in word)
    has_marker = any(char.isdigit() for char in word) or (word.isupper() and len(word) > 1)
    return has_letter and has_marker and not is_stop_word(word)


def find_spans(words: Sequence[str], predicate: Callable[[str], object]) -> list[range]:
    """Return non-overlapping spans of `words` that satisfy `predicate`, by greedy longest match."""
    spans, start = [], 0
    while start < len(words):
        ends = range(min(start + MAX_WORDS_PER_NAME, len(words)), start, -1)
        end = next((end for end in ends if predicate(" ".join(words[start:end]))), None)
        if end:
            spans.append(range(start, end))
        start = end or start + 1
    return spans


def join_span(words: Sequence[str], span: range) -> str:
    return " ".join(words[span.start : span.stop])
