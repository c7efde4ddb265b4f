"""The stances that a card's typed results support on each topic."""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import Any, get_args

from cards.classifiers.thresholds import NOMINAL_Z, SHARED_VARIANT_H4, WEAK_F
from cards.model import Mechanism
from cards.prose.assertions import Stance
from evidence.results import PRICES

type Stances = frozenset[Stance]
TRUE: Stances = frozenset({"affirmed", "possible", "supposed"})
FALSE: Stances = frozenset({"denied", "doubted", "unshown", "supposed"})
OPEN: Stances = frozenset({"possible", "unshown", "unknown", "supposed"})
UNDETECTED: Stances = frozenset({"doubted", "unshown", "supposed"})
UNRECORDED: Stances = frozenset({"unshown", "unknown", "supposed"})
ABSENT = FALSE | UNRECORDED


@dataclass(frozen=True)
class Findings:
    """The results on one outcome. `data` has the keys of a card's JSON, or of a row of its `outcomes`.

    `worse_sign` is 1 if a higher outcome is worse, -1 if it is better, and 0 if that is not known.
    """

    data: dict[str, Any]
    worse_sign: int

    def get_z(self, key: str) -> float:
        estimate = self.data.get(key) or {}
        return float(estimate["beta"] / estimate["se"]) if estimate.get("se") else 0.0

    @cached_property
    def stances(self) -> dict[str, Stances]:
        return self._list_verdict_stances() | self._list_direction_stances() | self._list_evidence_stances()

    def _list_verdict_stances(self) -> dict[str, Stances]:
        verdict, alignment = self.data["verdict"], self.data.get("alignment")
        by_verdict = {"driver": TRUE, "decoy": FALSE, "surrogate": FALSE, "no_support": UNDETECTED}
        cause, is_open = by_verdict.get(verdict, OPEN), verdict in ("unresolved", "insufficient")
        stances: dict[str, Stances] = {
            "cause": cause,
            "effect": TRUE if verdict == "surrogate" else cause,
            "advance": TRUE if verdict == "driver" else FALSE | (OPEN if is_open else FALSE),
            "causal_signal": TRUE if verdict == "unresolved" else cause,
            "small_effect": OPEN if is_open or verdict == "no_support" else UNRECORDED,
            "patients": ABSENT | OPEN,
            "decoy": TRUE if verdict in ("decoy", "surrogate") else OPEN if is_open else FALSE,
            "surrogate": _select_stances(verdict == "surrogate"),
            "unresolved": TRUE | OPEN if verdict == "unresolved" else FALSE,
            "separable": ABSENT if is_open else TRUE if self.data.get("experiments") else UNDETECTED,
            "peer_cause": OPEN if is_open else FALSE,
            "inconclusive": TRUE | OPEN if is_open else FALSE,
            "aligned": _select_stances(
                alignment == "aligned", ABSENT if alignment == "misaligned" else UNRECORDED
            ),
            "opposed": _select_stances(alignment == "misaligned", UNRECORDED),
            "survival": TRUE if alignment in ("aligned", "misaligned") else UNRECORDED,
        }
        for mechanism in get_args(Mechanism):
            is_leading = mechanism == self.data.get("leading_alternative")
            otherwise = OPEN if is_leading else OPEN | (UNDETECTED if is_open else FALSE)
            stances[mechanism] = _select_stances(mechanism == self.data.get("mechanism"), otherwise)
        return stances

    def _list_direction_stances(self) -> dict[str, Stances]:
        verdict, alignment = self.data["verdict"], self.data.get("alignment")
        observed = _get_significant_sign(self.get_z("observational"))
        mr = _get_significant_sign(self.get_z("mr"))
        advice = {"inhibit": -1, "activate": 1}.get(self.data.get("direction") or "", 0)
        level = mr or (-advice * self.worse_sign) or observed
        harm = level * self.worse_sign
        mortality = harm * {"aligned": 1, "misaligned": -1}.get(alignment or "", 0)
        stances = {"both_directions": ABSENT}
        for topic, sign in {
            "level": level,
            "harm": harm,
            "mr_level": mr,
            "mr_harm": mr * self.worse_sign,
            "observed_level": observed,
            "observed_harm": observed * self.worse_sign,
        }.items():
            is_causal = verdict == "driver" and sign != 0
            for candidate in (1, -1):
                stances[f"{topic}{candidate:+}"] = (
                    (TRUE if is_causal else TRUE | ABSENT) if candidate == sign else ABSENT
                )
        for candidate in (1, -1):
            stances[f"mortality{candidate:+}"] = _select_stances(
                candidate == mortality, ABSENT if mortality else UNRECORDED
            )
            stances[f"advice{candidate:+}"] = (
                ABSENT if candidate != advice else TRUE if verdict == "driver" else OPEN | FALSE
            )
        return stances

    def _list_evidence_stances(self) -> dict[str, Stances]:
        coloc, f = self.data.get("coloc") or {}, (self.data.get("instrument") or {}).get("f") or 0
        h3, h4 = coloc.get("h3") or 0, coloc.get("h4") or 0
        mr, observed = (_get_significant_sign(self.get_z(key)) for key in ("mr", "observational"))
        sensitivity = self.data.get("sensitivity") or {}
        q_p = (sensitivity.get("heterogeneity") or {}).get("p")
        kinds = {experiment["kind"] for experiment in self.data.get("experiments") or ()}
        has_experiment = bool(kinds)
        is_confirmed = has_experiment and self.data["verdict"] in ("driver", "surrogate")
        is_powered = self.data.get("rule") == "smallest_effect_excluded" or self.data["verdict"] == "driver"
        return {
            "shared_variant": _select_stances(
                h4 >= SHARED_VARIANT_H4, OPEN | (FALSE if h4 < 0.5 and coloc else OPEN)
            ),
            "distinct_variants": _select_stances(
                h3 >= SHARED_VARIANT_H4, FALSE if h4 >= SHARED_VARIANT_H4 else OPEN | UNDETECTED
            ),
            "strong_instrument": _select_stances(f >= WEAK_F or self.data.get("state") == "B", ABSENT),
            "has_estimate": _select_stances(bool(self.data.get("mr")), ABSENT),
            "significant": _select_stances(mr != 0, ABSENT),
            "association": _select_stances(bool(mr or observed), ABSENT) | (UNDETECTED if not mr else TRUE),
            "observed_significant": _select_stances(observed != 0, ABSENT),
            "agreement": _select_stances(mr == observed != 0, ABSENT),
            "experiment": _select_stances(has_experiment, ABSENT),
            **{kind: _select_stances(kind in kinds, ABSENT) for kind in PRICES},
            **{
                f"next_{kind}": _select_stances(
                    kind == self.data.get("next_experiment"), frozenset({"denied"})
                )
                for kind in PRICES
            },
            "confirmed": _select_stances(is_confirmed, ABSENT),
            "heterogeneity": _select_stances(q_p < 0.05) if q_p is not None else UNRECORDED,
            "estimators_agree": _select_stances(
                self.data["verdict"] == "driver"
                and "weighted_median" not in sensitivity.get("not_testable", ["weighted_median"]),
                UNRECORDED,
            ),
            "failed": _select_stances(bool(self.data.get("failed")), ABSENT),
            "powered": _select_stances(is_powered, ABSENT),
        }


def _select_stances(is_true: bool, otherwise: Stances = FALSE) -> Stances:
    return TRUE if is_true else otherwise


def _get_significant_sign(z: float) -> int:
    return int(math.copysign(1, z)) if abs(z) >= NOMINAL_Z else 0
