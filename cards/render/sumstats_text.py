"""The reports of `mr` and `coloc` as plain text. Every number comes from the JSON form."""

import math
from collections.abc import Iterator
from typing import Any

Json = dict[str, Any]

MAX_LISTED_VARIANTS = 50  # for each reason; the JSON names more
METHODS = {
    "egger": "MR-Egger",
    "weighted_median": "Weighted median",
    "leave_one_out": "Leave one out",
    "steiger": "Steiger",
}
HYPOTHESES = {
    "h0": "no causal variant for either trait",
    "h1": "one for the first trait only",
    "h2": "one for the second trait only",
    "h3": "one each, and they differ",
    "h4": "one that they share",
}


def format_mr_report(report: Json) -> str:
    count = len(report["instruments"])
    kind = "correlated" if report["correlated"] else "taken as independent"
    heading = f"{count:,} instruments, {kind}" if count > 1 else "1 instrument"
    if "mean_f" in report:
        heading += f"; mean F {report['mean_f']:,.1f}"
    lines = [f"{heading}. Effects are in outcome units per exposure unit.", ""]
    return "\n".join(
        [
            *lines,
            *_format_estimates(report),
            "",
            *_format_checks(report),
            *_format_files(report),
            *_format_log(report),
        ]
    )


def format_coloc_report(report: Json) -> str:
    lines = [f"{report['variants']:,} variants in common."]
    for trait in report["traits"]:
        lines.append(f"{trait['file']}: {trait['scale']}" + (f", {trait['sdy']:.3g}" if trait["sdy"] else ""))
    lines += ["", *(f"{name.upper()}  {report[name]:.4f}  {meaning}" for name, meaning in HYPOTHESES.items())]
    held, lead = report["sensitivity"], report["lead"]
    lines += [
        "",
        "Priors: " + ", ".join(f"{name} {value:g}" for name, value in report["priors"].items()) + ".",
        f"H4 stays {'at or above' if held['colocalised'] else 'below'} {held['threshold']} for p12 from "
        f"{held['holds_from']:.2g} to {held['holds_to']:.2g} "
        f"(tried {held['p12'][0]:.2g} to {held['p12'][-1]:.2g}).",
        f"If they share a variant, the likeliest is {lead['variant']} ({lead['given_h4']:.2f}).",
        *_format_files(report),
        *_format_log(report),
    ]
    if fine := report["fine_mapped"]:
        lines += [
            "",
            f"Fine-mapped, on {fine['variants']:,} variants:",
            *_format_signals(report),
            *_format_log(fine),
        ]
    return "\n".join(lines)


def _format_estimates(report: Json) -> Iterator[str]:
    rows = [(f"{each['exposure']} ({each['model']})", each) for each in report["multivariable"] or []]
    if ivw := report["ivw"]:
        rows.append((f"IVW ({ivw['model']})", ivw))
    if egger := report["egger"]:
        rows += [(METHODS["egger"], egger), ("  its intercept", egger["intercept"])]
    if median := report["weighted_median"]:
        rows.append((METHODS["weighted_median"], median))
    width = max(len(label) for label, _ in rows)
    yield f"{'':{width}}  {'beta':>10}  {'SE':>10}  {'95% interval':>24}  {'p':>9}"
    for label, row in rows:
        interval = f"{row['ci_low']:.4g} to {row['ci_high']:.4g}"
        yield f"{label:{width}}  {row['beta']:10.4g}  {row['se']:10.3g}  {interval:>24}  {_format_p(row):>9}"


def _format_checks(report: Json) -> Iterator[str]:
    for each in report["multivariable"] or []:
        yield f"Conditional F of {each['exposure']}: {each['conditional_f']:,.1f}."
    if q := report["heterogeneity"]:
        yield f"Cochran's Q: {q['q']:.4g} on {q['df']} degrees of freedom, p {_format_p(q)}."
    if estimates := report["leave_one_out"]:
        low, high = (pick(estimates, key=lambda each: each["beta"]) for pick in (min, max))
        yield (
            f"Leave one out: from {low['beta']:.4g} (without {low['variant']}) "
            f"to {high['beta']:.4g} (without {high['variant']})."
        )
    if steiger := report["steiger"]:
        more = "exposure" if steiger["exposure_causes_outcome"] else "outcome"
        yield (
            f"Steiger: the variants explain more of the {more} (r² {steiger['r2_exposure']:.3g} of the "
            f"exposure, {steiger['r2_outcome']:.3g} of the outcome), p {_format_p(steiger)}."
        )
    for method, reason in report["not_testable"].items():
        yield f"{METHODS[method]}: not testable. {reason}"


def _format_signals(report: Json) -> Iterator[str]:
    fine = report["fine_mapped"]
    if fine["error"]:
        yield f"Failed. {fine['error']}"
        return
    for trait, sets in zip(report["traits"], fine["credible_sets"], strict=True):
        found = ", ".join(f"{each['variants'][0]} (set of {len(each['variants'])})" for each in sets)
        yield f"Signals of {trait['file']}: {found or 'none'}."
    for pair in fine["pairs"]:
        yield f"  {pair['first']} and {pair['second']}: H3 {pair['h3']:.4f}, H4 {pair['h4']:.4f}"
    if not fine["pairs"]:
        yield "There is no pair of signals to compare, which is not evidence against colocalisation."


def _format_files(report: Json) -> Iterator[str]:
    lines = [
        f"{file['file']}: {file['format']} format, effect allele in {file['effect_allele_column']}."
        for file in report["files"]
        if file["effect_allele_column"]
    ]
    yield from dict.fromkeys(["", *lines] if lines else [])


def _format_log(report: Json) -> Iterator[str]:
    if report["dropped_counts"] or report["warnings"]:
        yield ""
    for reason, count in report["dropped_counts"].items():
        names = [each["variant"] or "?" for each in report["dropped"] if each["reason"] == reason][
            :MAX_LISTED_VARIANTS
        ]
        rest = f" and {count - len(names):,} more" if count > len(names) else ""
        yield f"Dropped, {reason}: {', '.join(names)}{rest}."
    for warning in report["warnings"]:
        yield f"Warning: {warning}"


def _format_p(result: Json) -> str:
    """From the logarithm, if there is one, where the p-value itself has underflowed."""
    if result["p"] > 1e-300:
        return f"{result['p']:.2g}"
    if "neg_log10_p" not in result:
        return "< 1e-300"
    exponent = math.ceil(result["neg_log10_p"])
    return f"{10 ** (exponent - result['neg_log10_p']):.1f}e-{exponent}"
