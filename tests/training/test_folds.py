import numpy as np
import pandas as pd

from gashap.training.folds import sample_background_scans, split_validation_scans


def test_training_validation_and_background_exclude_held_out_and_test_subjects():
    subjects = np.repeat(np.arange(40), 2)
    folds = subjects // 2 % 4 - 1
    scans = pd.DataFrame({"scan": range(80), "subject": subjects, "label": subjects % 2, "fold": folds})
    scans["partition"] = np.where(folds < 0, "test", "train")
    training, validation = split_validation_scans(scans, "fold-0", np.random.default_rng(0))
    assert set(training["fold"]) | set(validation["fold"]) == {1, 2}
    assert set(validation["label"]) == {0, 1}
    assert not set(training["subject"]) & set(validation["subject"])
    background = scans.loc[sample_background_scans(scans, "fold-0", 3, 0)]
    assert set(background["fold"]) <= {1, 2}
    assert sorted(background["label"]) == [0, 0, 0, 1, 1, 1]
