import numpy as np
import pandas as pd

from gashap.selection.stability import sample_half


def test_sample_half_takes_whole_subjects_from_each_network_and_label():
    subjects = np.repeat(np.arange(16), 2)
    scans = pd.DataFrame({"subject": subjects, "label": subjects % 2, "network": subjects // 8})
    scans["is_sampled"] = sample_half(scans, np.random.default_rng(0))
    assert set(scans.groupby("subject")["is_sampled"].nunique()) == {1}
    assert set(scans.groupby(["network", "label"])["is_sampled"].mean()) == {0.5}
