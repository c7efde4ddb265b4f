import numpy as np

from evidence.cardiac_mri.phenotype.clinical_codes import (
    find_diagnosis_carriers,
    find_drug_users,
    select_disease_codes,
)
from evidence.cohort.protocols import Diagnoses, Medications


def test_rare_codes_join_their_category_and_repeats_count_once():
    codes = ["I420"] * 40 + ["I428", "I429", "I429", "K219"]
    sample_indices = np.array([*range(40), 0, 1, 1, 2])

    carriers = find_diagnosis_carriers(
        Diagnoses(sample_indices, np.array(codes), np.arange(44) >= 41), sample_count=50
    )

    assert carriers.codes == ["I42", "I420"]
    assert carriers.prevalent.sum(axis=0).tolist() == [1, 40]
    assert carriers.incident.sum(axis=0).tolist() == [1, 0]


def test_only_heart_drugs_count_and_by_class():
    drugs = Medications(np.array([0, 1, 2]), np.array(["C03CA01", "C03CA02", "N02BE01"]))

    assert find_drug_users(drugs, sample_count=3).tolist() == [[True], [True], [False]]


def test_a_code_that_only_shares_age_with_the_scans_is_left_out():
    rng = np.random.default_rng(4)
    age, illness = rng.normal(size=(2, 4000))
    failing, old = (np.flatnonzero(cause + rng.normal(size=4000) > 2) for cause in (illness, age))
    codes = np.repeat(["I509", "I489"], [len(failing), len(old)])
    carriers = find_diagnosis_carriers(
        Diagnoses(np.append(failing, old), codes, np.zeros(len(codes), bool)), sample_count=4000
    )

    selected = select_disease_codes(
        carriers, np.arange(4000), illness + age, np.column_stack([np.ones(4000), age])
    )

    assert list(selected) == ["I509"]
