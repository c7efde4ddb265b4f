"""Recognises membrane receptors, whose plasma level measures a shed or secreted form."""

import re

RECEPTOR_SYMBOL = re.compile(
    r"S?IL\d+R(A|B|G|AP|L)?\d?|IL6ST|TNFRSF\d+[A-Z]?|TNFR\d|IFN[AGL]R\d|CSF\dR[AB]?|FC[AEG]R\w*|LILR[AB]\d"
    r"|(EGF|FGF|PDGF|VEGF|TGFB|IGF\d|INS|LEP|GH|PRL|LIF|OSM|CNTF|EPO|V?LDL|PLAU|PROC|AGE|LTB|ACV|BMP)R[ABL]?\d?[ABC]?"
    r"|FLT\d|KDR|KIT|MET|RET|AXL|MERTK|TYRO3|TEK|TIE1|ERBB\d|EPH[AB]\d+|NTRK\d|NOTCH\d|TREM\d|FAS|CD27|CD40|TFRC"
)
"""HGNC symbols of the cytokine, growth-factor, lipoprotein and immunoglobulin receptor families."""


def is_receptor(name: str) -> bool:
    """Whether `name`, or a word in it, is such a symbol, or says that it is a receptor."""
    words = re.split(r"[\s_]+", name.upper().replace("-", ""))
    return any(word == "RECEPTOR" or RECEPTOR_SYMBOL.fullmatch(word) for word in words)
