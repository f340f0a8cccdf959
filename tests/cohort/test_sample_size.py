import re

import pandas as pd
import pytest
from cohort.cohort_factories import load_test_cohort, make_subject_rows, write_study

from gashap.cli import main
from gashap.tasks.binary import BinaryTask


def compute_perfect_p(cohort):
    rows = [
        (subject.key, int(subject.group == "AD"), cohort.assignments[subject.key].fold)
        for subject in cohort.list_subjects()
    ]
    scored = pd.DataFrame(rows, columns=["subject", "label", "fold"]).query("fold >= 0")
    return BinaryTask().run_null_test(scored.assign(logit=scored["label"]))[1]


@pytest.mark.parametrize("group_size", [3, 6, 9, 11])
def test_check_reports_minimum_group_size(tmp_path, monkeypatch, capsys, group_size):
    monkeypatch.chdir(tmp_path)
    assert main(["check", str(write_study(tmp_path, make_subject_rows(2 * group_size)))]) == 1
    required_size = int(
        re.findall(r"too small.*At least (\d+) subjects in each group", capsys.readouterr().out)[0]
    )
    for size, is_sufficient in ((required_size - 1, False), (required_size, True)):
        cohort = load_test_cohort(write_study(tmp_path, make_subject_rows(2 * size)), split={"folds": 5})
        assert (compute_perfect_p(cohort) < 0.01) == (not cohort.all_problems) == is_sufficient
