"""Usual abbreviations of traits, for drafting a collection and for reading a typed name."""

import re
from dataclasses import dataclass


@dataclass(frozen=True)
class Trait:
    """`higher_is_worse` is None where neither direction is a benefit in itself."""

    label: str
    abbreviations: tuple[str, ...]
    is_binary: bool = True
    higher_is_worse: bool | None = None


TRAITS = (
    Trait("coronary artery disease", ("cad", "chd", "coronary heart disease")),
    Trait("myocardial infarction", ("mi", "heart attack")),
    Trait("heart failure", ("hf",)),
    Trait("atrial fibrillation", ("af", "afib")),
    Trait("ischaemic stroke", ("ischemic stroke", "ais")),
    Trait("stroke", ()),
    Trait("hypertension", ("htn",)),
    Trait("venous thromboembolism", ("vte",)),
    Trait("type 1 diabetes", ("t1d",)),
    Trait("type 2 diabetes", ("t2d", "t2dm")),
    Trait("chronic kidney disease", ("ckd",)),
    Trait("Alzheimer's disease", ("alzheimer", "alzheimers", "alz")),
    Trait("Parkinson's disease", ("parkinson", "parkinsons")),
    Trait("amyotrophic lateral sclerosis", ("als",)),
    Trait("multiple sclerosis", ()),
    Trait("rheumatoid arthritis", ("ra",)),
    Trait("inflammatory bowel disease", ("ibd",)),
    Trait("Crohn's disease", ("crohn", "crohns")),
    Trait("ulcerative colitis", ("uc",)),
    Trait("chronic obstructive pulmonary disease", ("copd",)),
    Trait("age-related macular degeneration", ("amd",)),
    Trait("schizophrenia", ("scz",)),
    Trait("major depression", ("mdd",)),
    *(Trait(name, ()) for name in ("gout", "asthma", "psoriasis", "sepsis", "fracture", "osteoarthritis")),
    Trait("LDL cholesterol", ("ldl", "ldlc", "ldl c"), False, True),
    Trait("HDL cholesterol", ("hdl", "hdlc", "hdl c"), False),
    Trait("triglycerides", ("tg",), False, True),
    Trait("apolipoprotein B", ("apob",), False, True),
    Trait("C-reactive protein", ("crp",), False, True),
    Trait("body mass index", ("bmi",), False, True),
    Trait("systolic blood pressure", ("sbp",), False, True),
    Trait("diastolic blood pressure", ("dbp",), False, True),
    Trait("HbA1c", (), False, True),
    Trait("urate", ("uric acid",), False, True),
    Trait("bone mineral density", ("bmd", "ebmd", "bone density", "heel bone mineral density"), False, False),
    Trait("estimated glomerular filtration rate", ("egfr",), False, False),
)


def split_words(text: str) -> tuple[str, ...]:
    return tuple(re.findall(r"[^\W_]+", text.casefold().replace("'s", "")))


TRAITS_BY_SPELLING = {
    split_words(spelling): trait for trait in TRAITS for spelling in (trait.label, *trait.abbreviations)
}


def find_trait(name: str) -> Trait | None:
    """Return the trait that the whole of `name` spells."""
    return TRAITS_BY_SPELLING.get(split_words(name))


def find_leading_trait(name: str) -> Trait | None:
    """Return the trait that `name` starts with, as `cad_nikpay2015` does."""
    words = split_words(name)
    prefixes = (words[:length] for length in range(len(words), 0, -1))
    return next((TRAITS_BY_SPELLING[prefix] for prefix in prefixes if prefix in TRAITS_BY_SPELLING), None)
