"""The ranges of the generator's parameters.

They derive from the benchmark's description and from real cohorts, and were fixed before any analysis was
tuned. Do not narrow one to help a method pass. Unless a unit is given, effects are in SD per SD.
docs/simulation.md gives the source of each value marked "cited"; the others are assumed.
"""

from typing import NamedTuple

import numpy as np


class UniformRange(NamedTuple):
    """A uniform range, or a log-uniform one."""

    low: float
    high: float
    log: bool = False

    def draw_array(self, rng: np.random.Generator, size: int | tuple[int, ...]) -> np.ndarray:
        if self.log:
            return np.exp(rng.uniform(np.log(self.low), np.log(self.high), size))
        return rng.uniform(self.low, self.high, size)

    def draw(self, rng: np.random.Generator) -> float:
        return float(self.draw_array(rng, 1)[0])

    def draw_signed(self, rng: np.random.Generator) -> float:
        return self.draw(rng) * (1 if rng.random() < 0.5 else -1)

    def draw_integer(self, rng: np.random.Generator) -> int:
        return int(rng.integers(int(self.low), int(self.high), endpoint=True))


# The cohort
DISEASE_PROBABILITIES = (0.3, 0.3, 0.3, 0.1)  # the panel's mix
AGE_MEAN, AGE_SD, AGE_LIMITS = 56.9, 8.0, (40, 70)  # years; cited
BMI_MEAN, BMI_SD = 27.4, 4.7  # kg/m2; cited
FEMALE_FRACTION = 0.536  # cited
SMOKING_PROBABILITIES = (0.55, 0.35, 0.10)  # never, previous, current; cited
EXERCISE_MEDIAN, EXERCISE_LOG_SD = 1_750.0, 0.95  # MET-minutes a week
STRATA = UniformRange(2, 5)
CENTRES = UniformRange(4, 12)
IMAGED_FRACTION = UniformRange(0.15, 0.26)
RETURNING_FRACTION = UniformRange(0.15, 0.35)  # of the imaged, seen again at five years

# Genotypes
BLOCK_VARIANTS = UniformRange(16, 48)  # a world's mean
LD_BREAK = UniformRange(
    0.02, 0.2, log=True
)  # a world's mean breakpoint probability between adjacent variants
FST = UniformRange(0.005, 0.06, log=True)
MINOR_FREQUENCY = UniformRange(0.02, 0.5)

# Proteins
FACTORS = 12
CIS_R2 = UniformRange(0.02, 0.20, log=True)
STRONG_CIS_R2 = UniformRange(0.12, 0.25)
WEAK_CIS_R2 = UniformRange(0.002, 0.01, log=True)
WEAK_PROTEINS = UniformRange(0.1, 0.25)  # hard tier, as a fraction of all proteins
SECOND_SIGNAL_PROTEINS = UniformRange(0.15, 0.4)
SECOND_SIGNAL_SIZE = UniformRange(0.25, 0.65)  # relative to the first signal's effect
TRANS_PROTEINS = UniformRange(0.03, 0.12)
TRANS_SIZE = UniformRange(0.2, 0.55)  # relative to the cis effect
FACTOR_LOADING_SD = UniformRange(0.15, 0.3)
FACTOR_DENSITY = UniformRange(0.15, 0.3)  # the fraction of proteins that load on one factor
COVARIATE_LOADING_SD = UniformRange(0.04, 0.1)
ASSAY_NOISE_VARIANCE = UniformRange(0.03, 0.18)
MISSING_ASSAYS = UniformRange(0.002, 0.03, log=True)
MISSING_LOG_ODDS = UniformRange(0.2, 0.6)  # per SD of severity
TREATED_PROTEINS = UniformRange(0.03, 0.12)
TREATMENT_SHIFT = UniformRange(0.15, 0.6)  # SD
RETEST_CORRELATION = UniformRange(0.5, 0.85)  # of a protein's non-genetic part, over five years
TRANSCRIPT_CORRELATION = UniformRange(0.05, 0.6)
METABOLITE_CORRELATION = UniformRange(0.35, 0.7)
MEDIATED_FRACTION = UniformRange(0.4, 0.8)  # of a driver's effect, through its metabolite

# Severity
DRIVER_WEIGHT = UniformRange(0.17, 0.38)
MAX_DRIVER_VARIANCE = 0.4
LATE_WEIGHT_RATIO = UniformRange(0.5, 1.5)
DELAYED_WEIGHT = UniformRange(0.6, 1.1)
COVARIATE_EFFECTS = {
    "age": UniformRange(0.14, 0.26),
    "male": UniformRange(0.04, 0.14),
    "bmi": UniformRange(0.12, 0.22),
    "smoking": UniformRange(0.1, 0.16),
}
DIRECT_LOCI = UniformRange(1, 4)
DIRECT_EFFECT = UniformRange(0.02, 0.06)
POLYGENIC_SD = UniformRange(0.006, 0.016)  # one variant in every block
SATURATION_LEVEL = UniformRange(1.0, 2.0)  # SD of protein
SYNERGY = UniformRange(0.05, 0.13)

# Traps
DECOYS_PER_TRAP = {
    "T1": UniformRange(1, 3),
    "T2": UniformRange(1, 3),
    "T3": UniformRange(1, 2),
    "T7": UniformRange(1, 2),
}
CONFOUNDER_LOADING = UniformRange(0.35, 0.7)
CONFOUNDER_EFFECT = UniformRange(0.15, 0.3)
MIN_CONFOUNDING = 0.08  # loading x effect; below it a T1 decoy may be non-significant in 8,000 imaged
BROAD_CONFOUNDERS = UniformRange(2, 3)  # rough tier
REVERSE_EFFECT = UniformRange(0.1, 0.55, log=True)
SELECTION_ON_SEVERITY = UniformRange(0.3, 0.45)
SELECTION_ON_PROTEIN = UniformRange(0.3, 0.5)
VOLUNTEER_BIAS = UniformRange(0.0, 0.1)  # selection on severity in a world without T3
CENTRE_EFFECT = UniformRange(0.12, 0.25)
BATCH_SD = UniformRange(0.12, 0.3)
BASELINE_BATCH_SD = UniformRange(0.0, 0.05)  # in a world without T5
ATHLETE_FRACTION = UniformRange(0.03, 0.08)
ATHLETE_ENLARGEMENT = UniformRange(0.1, 0.18)  # log scale, of cavity radius and wall
PLEIOTROPIC_EFFECT = UniformRange(0.055, 0.11)  # per SD of genotype
SURROGATE_EFFECT = UniformRange(0.2, 0.4)
SURROGATE_HARM = UniformRange(0.12, 0.3)  # log hazard ratio per SD
UNIT_RATIO = UniformRange(2.0, 10.0, log=True)

# Records
PREVALENCE = UniformRange(0.02, 0.05)
INCIDENCE = UniformRange(0.03, 0.07)
DIAGNOSIS_CORRELATION = UniformRange(0.6, 0.85)  # of the liability to a diagnosis with severity
DEATH_RATE = UniformRange(0.0022, 0.0045)  # annual, at average risk; the low end reproduces the cited rate
MACE_RATE = UniformRange(0.004, 0.008)
SEVERITY_LOG_HAZARD = UniformRange(0.3, 0.6)
MISSING_CALLS = UniformRange(0.0002, 0.002, log=True)
MESSY_MISSING_CALLS = UniformRange(0.005, 0.03)
SENTINEL_FRACTION = UniformRange(0.005, 0.04)

# Hearts
EJECTION_FRACTION = {"female": 0.61, "male": 0.58}  # cited
CAVITY_RADIUS = {"female": 23.5, "male": 26.0}  # mm, at end-diastole
WALL_THICKNESS = {"female": 7.0, "male": 8.3}  # mm
REMODELLING = UniformRange(0.8, 1.25)  # scales a disease's effect on shape
MYOCARDIAL_T1 = UniformRange(930, 1_220)  # ms; from 1.5 T to 3 T
T1_MEAN_CORRELATION, T1_PATTERN_CORRELATION = 0.57, 0.80  # with severity; the benchmark's figures

# Scans
SCAN_SIZES = (48, 56, 64, 72, 80, 96)  # pixels
SLICES, FRAMES = UniformRange(1, 5), UniformRange(8, 20)
MAX_FRAME_PIXELS, MAX_SCAN_PIXELS = 12_500, 140_000  # keep a full world's scans under 2 GB
FIELD_OF_VIEW = UniformRange(150, 190)  # mm
BLOOD_SIGNAL, MUSCLE_SIGNAL, FAT_SIGNAL = (
    UniformRange(150, 215),
    UniformRange(40, 80),
    UniformRange(190, 245),
)  # of 255
END_SYSTOLE = UniformRange(0.3, 0.42)  # of the cycle
FIBROSIS_CONTRAST = UniformRange(55, 110)  # ms
FIBROSIS_ARC = UniformRange(0.45, 1.0)  # radians
T1_SHIFT = UniformRange(1, 3)  # pixels, at most
COMPRESSED_WORLDS = 0.6  # of those whose scans are small enough to deflate quickly
MAX_COMPRESSED_PIXELS = 65_000


class ScanQuality(NamedTuple):
    noise: UniformRange  # SD, of 255
    shading: UniformRange  # the change in gain from the centre to an edge
    rotation: UniformRange  # SD between scans, radians
    drift: UniformRange  # SD of the heart's position, mm
    t1_noise: UniformRange  # SD, ms
    failed: UniformRange


USUAL_SCANS = ScanQuality(
    UniformRange(3, 10),
    UniformRange(0.05, 0.2),
    UniformRange(0.05, 0.3),
    UniformRange(2, 6),
    UniformRange(12, 35),
    UniformRange(0.002, 0.012),
)
POOR_SCANS = ScanQuality(
    UniformRange(10, 18),
    UniformRange(0.2, 0.35),
    UniformRange(0.8, 3.0),
    UniformRange(5, 8),
    UniformRange(30, 55),
    UniformRange(0.03, 0.07),
)
