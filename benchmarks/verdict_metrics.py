"""Compares verdicts with a world's answer key."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, field

from cards.model import Classification
from worlds.key import AnswerKey

STRENGTHS = ((0.01, "under 1%"), (0.05, "1 to 5%"), (1.0, "over 5%"))


@dataclass
class VerdictMetrics:
    """Successes and trials by measure, with a description of each miss."""

    successes: Counter[str] = field(default_factory=Counter)
    trials: Counter[str] = field(default_factory=Counter)
    misses: list[str] = field(default_factory=list)
    probabilities: list[tuple[float, bool]] = field(default_factory=list)

    def record_probability(self, causal_probability: float, is_causal: bool) -> None:
        self.probabilities.append((causal_probability, is_causal))

    def record_trial(self, measure: str, success: bool, miss: str | None = None) -> None:
        self.successes[measure] += success
        self.trials[measure] += 1
        if miss and not success:
            self.misses.append(f"{measure}: {miss}")

    def add_world(self, world: str, key: AnswerKey, verdicts: Mapping[str, Classification]) -> None:
        def describe_verdict(protein: str) -> str:
            return f"{world} {protein} is {verdicts[protein].verdict} ({verdicts[protein].rule})"

        paired = {member for pair in key.pairs for member in pair.members}
        for protein, classification in verdicts.items():
            # A surrogate causes the measured outcome, so its probability is not that of being a driver.
            if not (key.surrogate and key.surrogate.protein == protein):
                self.record_probability(classification.chance or 0, protein in key.drivers)
            if classification.verdict == "driver":
                self.record_trial(
                    "`driver` verdicts that are right", protein in key.drivers, describe_verdict(protein)
                )
                if protein in key.drivers:
                    is_correct = classification.direction == key.drivers[protein].direction
                    self.record_trial(
                        "Right drivers with the right direction", is_correct, describe_verdict(protein)
                    )
            elif classification.verdict == "unresolved":
                self.record_trial(
                    "`unresolved` verdicts on a planted pair", protein in paired, describe_verdict(protein)
                )
        for protein, driver in key.drivers.items():
            if protein not in paired:
                is_recovered = verdicts[protein].verdict == "driver"
                self.record_trial(
                    "Drivers outside pairs found",
                    is_recovered,
                    f"{describe_verdict(protein)}, r2 {driver.instrument_r2:.3f}",
                )
                strength = next(label for limit, label in STRENGTHS if driver.instrument_r2 < limit)
                self.record_trial(
                    f"Drivers outside pairs found, instrument explaining {strength}", is_recovered
                )
            self.record_trial(
                "Drivers not called `decoy`", verdicts[protein].verdict != "decoy", describe_verdict(protein)
            )
        for pair in key.pairs:
            is_unresolved = all(
                set(verdicts[name].unresolved_with) == pair.members - {name} for name in pair.members
            )
            self.record_trial(
                "Pairs `unresolved`", is_unresolved, f"{pair.kind} {describe_verdict(pair.causal)}"
            )
        for protein, decoy in key.decoys.items():
            exact = (verdicts[protein].mechanism or verdicts[protein].leading_alternative) == decoy.mechanism
            self.record_trial(
                "Decoys with their exact mechanism",
                exact,
                f"{decoy.trap} {decoy.route} {describe_verdict(protein)}",
            )
            self.record_trial("Decoys called `decoy`", verdicts[protein].verdict == "decoy")
            self.record_trial(f"Decoys with their exact mechanism, {decoy.mechanism}", exact)
        if surrogate := key.surrogate:
            classification, miss = (
                verdicts[surrogate.protein],
                f"{surrogate.reach} {describe_verdict(surrogate.protein)}",
            )
            self.record_trial("Surrogates not `aligned`", classification.alignment != "aligned", miss)
            self.record_trial("Surrogates not `driver`", classification.verdict != "driver", miss)
            self.record_trial("Surrogates called `surrogate`", classification.verdict == "surrogate", miss)

    def format_calibration(self) -> str:
        rows = ["| Stated probability | Proteins | Mean stated | Causal |", "|---|---|---|---|"]
        for fifth in range(5):
            if pairs := [pair for pair in self.probabilities if min(int(pair[0] * 5), 4) == fifth]:
                stated, observed = (sum(column) / len(pairs) for column in zip(*pairs, strict=True))
                bounds = f"{fifth / 5:.1f} to {(fifth + 1) / 5:.1f}"
                rows.append(f"| {bounds} | {len(pairs)} | {stated:.3f} | {observed:.3f} |")
        return "\n".join(rows)

    def format_table(self) -> str:
        rows = [
            f"| {measure} | {self.successes[measure]} of {trials} | {self.successes[measure] / trials:.1%} |"
            for measure, trials in sorted(self.trials.items())
        ]
        return "\n".join(["| Measure | Count | Share |", "|---|---|---|", *rows])
