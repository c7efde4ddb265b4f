"""Reads the numbers in a sentence, each with its role and the analysis that it belongs to.

The same reader labels a card's lines and the text under test, so a new line needs no rule of its own.
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from decimal import Decimal

from cards.prose.tokens import get_content_stems, is_in_vocabulary

NUMBER = re.compile(
    r"(?<![\w.])(?P<sign>[-+])?\$?(?P<digits>\d{1,3}(?:,\d{3})+(?!\d)|\d*\.\d+|\d+)"
    r"(?:e(?P<power>[-+]?\d{1,5}))?(?P<scale>%|k\b|m\b| thousand| million)?(?!\w)"
)
EXPONENTS = {"%": -2, "k": 3, " thousand": 3, "m": 6, " million": 6}
COUNTED_NOUNS = {
    "n": r"participants?|people|individuals|samples|subjects|person",
    "cases": r"cases|events",
    "deaths": r"deaths",
    "variants": r"variants?|snps?|instruments?|loci|pqtls?",
    "proteins": r"proteins",
    "outcomes": r"outcomes",
    "other": r"experiments?|knockdowns?|cohorts|studies|trials?|drugs?|factors|signals?|controls|papers?",
}
ROLES = {
    "h3": r"h3|(?:distinct|separate|different)(?: causal)?(?: variants?| ones| signals)?",
    "h4": r"h4|coloc\w*|shar(?:ed?|ing)(?: \w+){0,2} (?:variant|signal)",
    **{name: name for name in ("h0", "h1", "h2", "p12", "p1", "p2", "z", "fdr", "power", "frequency", "q")},
    "p": r"p|threshold",
    "proteins": r"proteins tested",
    "f": r"f",
    "se": r"se|standard error",
    "n": r"n|sample(?: size)?|cohort of",
    "ci_low": r"lower (?:ci|bound|limit|end)",
    "ci_high": r"upper (?:ci|bound|limit|end)",
    "ci": r"ci|interval",
    "odds": r"odds(?: ratio)?",
    "hazard": r"hazard(?: ratio)?|hr",
    "variance": r"variance|explain(?:s|ed|ing)?",
    "r": r"r|correlat\w+",
    "score": r"score",
    "posterior": r"(?:posterior|probabilit\w+|chance)",
    "estimate": (
        r"estimates?|effect|beta|slope|coefficient|association|mr|ivw|egger|median|mode|wald|genetic\w*"
        r"|observation\w*"
    ),
}
ROLE = re.compile("|".join(rf"\b(?P<{name}>{pattern})\b" for name, pattern in ROLES.items()))
GENERAL_ROLES = ("estimate", "ci", "posterior", "variance")
ESTIMATE_ROLES = {"estimate", "odds", "hazard", "ci_low", "ci_high", "se", "p", "z", "fdr"}
ANALYSES = {
    "published": r"(?:published|retrieved|open targets|epigraphdb)(?:(?: \w+){0,2} mr)?",
    "burden": r"burden|loss of function",
    "secondary": r"(?:another|second\w*) (?:cis )?signal",
    "mr": r"mr(?! egger)|computed|genetic\w*|causal (?:effect|estimate)|ivw|wald",
    "observational": (
        r"observ\w+|(?<!genetic )(?<!mr )association|(?<!predicted )PROTEIN is associated|crude"
        r"|confounding:|measured PROTEIN"
    ),
    "egger": r"egger",
    "median": r"median",
    "mode": r"mode",
    "mortality": r"mortality|survival|death|dying",
    "threshold": r"bonferroni|variants? at p",
    "heterogeneity": r"cochran|heterogene\w+",
    "steiger": r"steiger",
    "intercept": r"intercept",
    "locus": r"h[0-3]|harmonis\w+|coloc\w+",
    "cohort": r"cohort|COHORT",
    "hazard": r"hazard|hr",
    "exposure": r"exposure(?! [-+])|pqtl (?:study|data)|(?:in|of) (?:the )?(?:protein|PROTEIN)(?! per)",
    "outcome": r"outcome(?! [-+])|cases|OUTCOME\d+ (?:study|gwas)",
    "adjusted": r"fully adjusted|full adjustment|latent",
    "allele": r"allele|copy|per variant|exposure(?= [-+])",
    "subset": r"leave one out|leaving|outliers|variant alone",
    "prior": r"p12|priors?|sceptical",
    "power": r"smallest|to detect|power for|exclud\w+",
}
METHODS = ("mr", "published", "observational", "egger", "median", "mode")
SIDE_ANALYSES = {
    "burden",
    "secondary",
    "mortality",
    "adjusted",
    "allele",
    "subset",
    "power",
    "threshold",
    "heterogeneity",
    "steiger",
    "intercept",
}
STUDIES = {"exposure", "outcome"}
GENERAL_STEMS = get_content_stems("PROTEIN protein sd knockdown perturbation DATE")
ANALYSIS = re.compile("|".join(rf"\b(?P<{name}>{pattern})(?!\w)" for name, pattern in ANALYSES.items()))
BOUND = re.compile(
    r"(?<!not )(?<!no )(?:(?P<above>>=?|\b(?:over|above|exceed\w*|more than|greater than|at least))"
    r"|(?P<below><=?|\b(?:under|below|less than|short of))"
    r"|(?P<about>~|\b(?:about|around|roughly|approximately|nearly|almost|some))) ?$"
)
THRESHOLD = re.compile(
    r"(?:threshold|cut ?off|bar|benchmark|rule of thumb|convention\w*|usual"
    r"|customary)(?: \w+)? (?:10|0\.8|0\.05)\b(?![.,]\d)"
    r"|\b(?:10|0\.80?|0\.05) (?=threshold|cut ?off|level|bar\b)"
    r"|(?:(?<=cross)|(?<=crosses)|(?<=spans)|(?<=cludes)|(?<=cluding)|(?<=anning)"
    r"|(?<=ossing)) [01]\b(?![.,]\d)"
)
DECREASE = re.compile(r"\b(?:lower|reduc|decreas|less|fall|fell|drop|milder)")
MAX_INTEGER_ERROR = Decimal("0.1")
"""The relative error allowed in a whole number: 412 may stand for 412.4, but 0 may not for 0.31."""


@dataclass(frozen=True)
class Quantity:
    """`step` is the value of the last written digit, and 0 for a ledger value.

    `analyses` are those named in the sentence, and `method` is the nearest of them that is in `METHODS`.
    `context` holds the stems around the number, which identify a number that has no `role`.
    """

    value: Decimal
    role: str | None
    analyses: frozenset[str]
    method: str | None = None
    outcome: str | None = None
    written: str = ""
    step: Decimal = Decimal(0)
    bound: str | None = None
    context: frozenset[str] = frozenset()
    local_analyses: frozenset[str] = frozenset()
    is_magnitude: bool = False


def read_quantities(sentence: str, outcome: str | None = None) -> Iterator[Quantity]:
    """Yield the numbers of a normalised `sentence`. `outcome` is the token of the last outcome named."""
    sentence = THRESHOLD.sub(" ", sentence)
    matches, role = list(NUMBER.finditer(sentence)), None
    analyses = _find_analyses(sentence)
    for index, match in enumerate(matches):
        before = sentence[matches[index - 1].end() if index else 0 : match.start()]
        after = sentence[match.end() : matches[index + 1].start() if index + 1 < len(matches) else None]
        role = _find_role(match[0], before, after, role, has_next=index + 1 < len(matches))
        suffix = re.split(
            r"[,;:(]| (?:and|but|while|whereas|than|against|versus|compared|is|falls|agrees|matches"
            r"|exceeds) |\)",
            after,
        )[0]
        scope = sentence[: match.end()] + suffix
        methods = [found.lastgroup for found in ANALYSIS.finditer(scope) if found.lastgroup in METHODS]
        studies = [found.lastgroup for found in ANALYSIS.finditer(scope) if found.lastgroup in STUDIES]
        whole, _, decimals = match["digits"].replace(",", "").partition(".")
        exponent = EXPONENTS.get(match["scale"], 0) + int(match["power"] or 0)
        bound = found.lastgroup if (found := BOUND.search(before)) else None
        zero_count = len(whole) - len(whole.rstrip("0")) if bound == "about" and not decimals else 0
        yield Quantity(
            value=Decimal(f"{match['sign'] or ''}{whole or 0}.{decimals or 0}e{exponent}"),
            role=role,
            analyses=analyses - STUDIES | {*map(str, studies[-1:])},
            method=methods[-1] if methods else None,
            outcome=[outcome, *re.findall(r"OUTCOME\d+", scope)][-1],
            written=match[0],
            step=Decimal(f"1e{exponent + zero_count - len(decimals)}"),
            bound=bound,
            context=get_content_stems(f"{before} {suffix}"),
            local_analyses=_find_analyses(re.split(r"[,;]| and ", before)[-1] + suffix),
            is_magnitude=not match["sign"] and bool(DECREASE.search(sentence)),
        )


def _find_analyses(text: str) -> frozenset[str]:
    return frozenset(str(match.lastgroup) for match in ANALYSIS.finditer(text))


def _find_role(written: str, before: str, after: str, previous: str | None, *, has_next: bool) -> str | None:
    if "$" in written or before.endswith(("± ", "±")):
        return "cost" if "$" in written else "se"
    if previous == "ci_low" and re.fullmatch(r"(?: sd)? ?(?:to|and|,) ?", before):
        return "ci_high"
    if re.fullmatch(r"[\d,]+(?:k| thousand| million)?", written):
        if re.match(r" (?:out )?of (?:the )?$", after):
            return "subset"
        for name, nouns in COUNTED_NOUNS.items():
            if (
                before.endswith("all ")
                and name == "outcomes"
                and after.startswith(" outcomes")
                and "caus" in before
            ):
                return "subset"
            if re.match(
                rf"(?: (?!(?:for|and|in|of|with|so|on|the|from|is)\b)\w+){{0,3}}? (?:{nouns})\b", after
            ):
                return name
    if suffix := re.match(r" (?:of (?:the )?)?(power|variance)", after):
        return suffix[1]
    roles = [match.lastgroup for match in ROLE.finditer(before)]
    if written.endswith("%") and re.search(r"\b(?:odds|risk)\b", before + after) and "power" not in roles:
        return "percent_change"
    if has_next and (re.fullmatch(r"(?: sd)? to ", after) or (re.fullmatch(r" and |, ?", after) and (
        re.search(r"(?:between|[\[(]) ?$", before) or roles[-1:] == ["ci"]
    ))):  # fmt: skip
        return "ci_low"
    if after.startswith(" fold") and "odds" in after:
        return "odds"
    if after.startswith((" sd", " units")):
        return roles[-1] if roles[-1:] in (["ci_low"], ["ci_high"], ["se"]) else "estimate"
    if "posterior" in roles or not roles:
        roles += [
            m.lastgroup
            for m in ROLE.finditer(re.split(r"[,;(]| and ", after)[0])
            if m.lastgroup in ("h3", "h4")
        ]
    clause_roles = [match.lastgroup for match in ROLE.finditer(re.split(r"[;(]|, (?!at)| and ", before)[-1])]
    specific = [role for role in clause_roles or roles if role not in GENERAL_ROLES]
    specific = [role for role in specific if role != "score" or roles[-1] == "score"]
    if previous == "proteins" and not roles:
        return "p" if "e" in written else None
    if "posterior" in roles and not specific:
        return next(
            (role for role in reversed(roles) if role in ("h3", "h4")),
            "h4" if "p12" in after else "posterior",
        )
    if not roles and (
        previous == "posterior" or (previous == "h4" and re.search("retrieved|open targets", before + after))
    ):
        return previous
    return (specific or roles or ["estimate" if re.match(r",? (?:the )?(?:mr )?estimate", after) else None])[
        -1
    ]


def is_same_role(stated: Quantity, recorded: Quantity) -> bool:
    """Return whether `stated` is labelled as `recorded`, whatever the values."""
    if stated.outcome and recorded.outcome and stated.outcome != recorded.outcome:
        return False
    if recorded.role in (None, "posterior", "other", "score") or stated.role is None:
        names = [
            {stem for stem in quantity.context if not is_in_vocabulary(stem)}
            for quantity in (stated, recorded)
        ]
        if all(names) and not names[0] & names[1]:
            return False
        shared = stated.context & recorded.context - GENERAL_STEMS
        return bool(
            shared - names[0]
            if recorded.context - names[1] - GENERAL_STEMS
            and stated.role is None
            and "." not in stated.written
            else shared
        ) and (recorded.role is None or stated.role in (None, recorded.role, "estimate"))
    if stated.role != recorded.role and (stated.role, recorded.role) not in (
        ("estimate", "odds"),
        ("estimate", "hazard"),
    ):
        return False
    if recorded.role in ("h3", "h4"):
        is_same_source = (stated.method == "published") == (recorded.method == "published")
        return is_same_source and recorded.analyses & {"prior"} <= stated.analyses
    if recorded.role in ("n", "variance") and (stated.analyses & STUDIES) and (recorded.analyses & STUDIES):
        return bool(stated.analyses & recorded.analyses & STUDIES)
    if recorded.role not in ESTIMATE_ROLES:
        required = recorded.analyses & {"n": {"cohort", "adjusted"}, "variants": {"locus"}}.get(
            str(recorded.role), set()
        )
        return required <= stated.analyses
    if not stated.local_analyses & SIDE_ANALYSES - {"threshold"} <= recorded.analyses:
        return False
    if recorded.role == "z" and recorded.method is None:
        return bool(stated.context & recorded.context - {"z"})
    if "mortality" in recorded.analyses:
        is_mortality = "mortality" in stated.analyses or "hazard" in stated.analyses
        return is_mortality and (stated.method == "mr") == (recorded.method == "mr")
    required = recorded.analyses & SIDE_ANALYSES | ({recorded.method} - {"mr"} if recorded.method else set())
    return required <= stated.analyses and stated.method in (None, recorded.method or stated.method)


def is_same_value(stated: Quantity, recorded: Quantity) -> bool:
    """Return whether `stated` is `recorded` correctly rounded, or a true bound on it."""
    value = recorded.value
    if stated.is_magnitude and recorded.role in ("estimate", None):
        value = -value if "allele" in recorded.analyses else abs(value)
    if stated.bound in ("above", "below"):
        is_true = value >= stated.value if stated.bound == "above" else value <= stated.value
        is_near = stated.role in ("f", "p", "fdr", "h3", "h4") or abs(value - stated.value) <= abs(value) / 5
        if recorded.bound is None or recorded.bound == stated.bound:
            return is_true and is_near
    if recorded.bound in ("above", "below"):
        return False
    error = abs(value - stated.value)
    if stated.step >= 1 and error > MAX_INTEGER_ERROR * abs(value):
        return False
    is_percent = stated.written.endswith("%")
    is_proportion = recorded.written.endswith("%") or recorded.role not in ESTIMATE_ROLES
    return error <= stated.step / 2 and (is_proportion or not is_percent)
