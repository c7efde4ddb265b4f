"""Disease presentations. The slopes are assumed, such that a few SD of severity reach clinical values."""

from dataclasses import dataclass

import numpy as np

from worlds import parameter_ranges
from worlds.model.cohort import Cohort
from worlds.random_streams import RandomStreams
from worlds.settings import Disease

HEART_SD = np.array([0.055, 0.09, 0.038, 1.0])  # between samples, in the order of `slopes`


@dataclass(frozen=True)
class Presentation:
    slopes: tuple[float, float, float, float]
    """Per SD of severity: log cavity radius, log wall thickness, ejection fraction and stiffness."""
    codes: tuple[str, ...]
    """ICD-10."""
    drugs: tuple[str, ...]
    """ATC."""
    fibrosis: tuple[str, ...]
    """The patterns that a world may draw."""
    ecg: tuple[float, float, float]
    """Correlation with severity of QRS duration, QTc and voltage."""
    coronary: float = 0.12
    """Correlation of the coronary score with severity."""
    septal_bulge: float = 0.0
    """Per SD of severity, the septum's excess thickness as a fraction of the wall's."""
    infarct: float = 0.0
    """Per SD of severity, the loss of motion in the scarred sector."""


PRESENTATIONS: dict[Disease, Presentation] = {
    "dcm": Presentation(
        slopes=(0.08, -0.045, -0.055, 0.2),
        codes=("I42.0", "I42.0", "I42.9"),
        drugs=("C09AA05", "C07AB07", "C03DA01", "C03CA01"),
        fibrosis=("midwall", "subepicardial", "patchy"),
        ecg=(0.4, 0.25, -0.1),
    ),
    "hcm": Presentation(
        slopes=(-0.04, 0.15, 0.018, 0.45),
        codes=("I42.1", "I42.2", "I42.2"),
        drugs=("C07AB07", "C08DA01", "C01BA03"),
        fibrosis=("insertion", "patchy", "midwall"),
        ecg=(0.2, 0.3, 0.45),
        septal_bulge=0.12,
    ),
    "hfpef": Presentation(
        slopes=(-0.022, 0.08, 0.0, 1.1),
        codes=("I50.3", "I50.3", "I11.0"),
        drugs=("C03CA01", "A10BK01", "C03DA01", "C09CA06"),
        fibrosis=("patchy", "subendocardial", "midwall"),
        ecg=(0.15, 0.25, 0.25),
    ),
    "ischaemic": Presentation(
        slopes=(0.05, -0.03, -0.05, 0.3),
        codes=("I25.5", "I25.1", "I21.9"),
        drugs=("B01AC06", "C10AA05", "C07AB07", "C09AA05"),
        fibrosis=("subendocardial", "transmural"),
        ecg=(0.3, 0.3, -0.15),
        coronary=0.55,
        infarct=0.25,
    ),
}


def draw_heart_baseline(cohort: Cohort, streams: RandomStreams) -> np.ndarray:
    """Draw each heart at zero severity: (4, samples), in the order of `Presentation.slopes`."""
    rng = streams("hearts")

    def select_by_sex(values: dict[str, float]) -> np.ndarray:
        return np.where(cohort.male, values["male"], values["female"])

    age, bmi = cohort.z_scores["age"], cohort.z_scores["bmi"]
    size = (
        0.025 * rng.standard_normal(len(cohort))
        + parameter_ranges.ATHLETE_ENLARGEMENT.draw(rng) * cohort.athlete
    )
    expected = [
        np.log(select_by_sex(parameter_ranges.CAVITY_RADIUS)) + size + 0.012 * bmi - 0.012 * age,
        np.log(select_by_sex(parameter_ranges.WALL_THICKNESS)) + size + 0.025 * bmi,
        select_by_sex(parameter_ranges.EJECTION_FRACTION) - 0.02 * cohort.athlete,
        0.25 * age - 0.5 * cohort.athlete,
    ]
    return np.array(expected) + HEART_SD[:, None] * rng.standard_normal((4, len(cohort)))
