"""Model-based test: after any sequence of edits, a study equals a fresh run with the same stored split.

The model is the state of the inputs and settings; the oracle is a run of that state in a new directory.
GASHAP_TEST_SEEDS=10:20 runs ten other sequences on the whole workflow.
"""

import os
import random
import shutil
import time
from copy import deepcopy

import pytest
from workflow_runs import (
    CASE_GROUP,
    CONTROL_GROUP,
    LESION_REGION,
    MINIMAL_CONFIG,
    hash_tree,
    kill_run,
    overwrite_keeping_mtime,
    plan_jobs,
    read_tsv,
    run_snakemake,
    start_run,
    write_cohort,
    write_head,
    write_sheet,
)

USER_FILES = (
    "notes.txt",
    "figures/draft/figure1.svg",
    "networks/fold-0/notes.txt",
    "sub-subject01/anat/a.txt",
)
SETTING_VALUES = {
    ("seed",): [0, 1, 2],
    ("split", "test_share"): [0.1, 0.15],
    ("selection", "match"): ["none", "age_sex"],
    ("preprocessing", "bias_correction"): [True, False],
    ("training", "epochs"): [1, 2],
    ("search", "region_cost"): [0.005, 0.02],
    ("stability", "searches"): [0, 2],
    ("evaluation", "random_masks"): [2, 3],
}


class EditedStudy:
    """A study directory with its current settings. `check_edit_sequence` calls the edits by name."""

    def __init__(self, directory, target, rng):
        self.directory, self.target, self.rng = directory, target, rng
        self.settings = deepcopy(MINIMAL_CONFIG) | {"case": CASE_GROUP, "control": CONTROL_GROUP}
        self.withdrawn_subjects, self.added_count = [], 0
        for name in USER_FILES:
            (directory / "results" / name).parent.mkdir(parents=True, exist_ok=True)
            (directory / "results" / name).write_text("user content")

    def run_workflow(self):
        run_snakemake(self.directory, self.target, **self.settings)

    def run_preprocessing(self):
        run_snakemake(self.directory, "preprocess", **self.settings)

    def kill_workflow(self):
        """Kill a run shortly after it has started a random number of jobs."""
        process, job_count = start_run(self.directory, self.target, **self.settings), self.rng.randint(1, 8)
        while (
            process.poll() is None and (self.directory / "run.log").read_text().count(" jobid:") < job_count
        ):
            time.sleep(0.02)
        time.sleep(self.rng.random())
        if process.poll() is None:
            kill_run(process)

    def change_setting(self):
        (*sections, name), values = self.rng.choice(list(SETTING_VALUES.items()))
        section = self.settings.setdefault(sections[0], {}) if sections else self.settings
        section[name] = self.rng.choice([value for value in values if value != section.get(name)])

    def swap_groups(self):
        self.settings |= {"case": self.settings["control"], "control": self.settings["case"]}

    def shuffle_rows(self):
        write_sheet(self.directory, self.read_sheet().sample(frac=1, random_state=self.rng.randrange(99)))

    def change_age(self):
        sheet = self.read_sheet()
        sheet.loc[self.choose_row(sheet), "age"] += 1
        overwrite_keeping_mtime(self.directory / "cohort.tsv", lambda _: write_sheet(self.directory, sheet))

    def replace_subject(self):
        sheet = self.read_sheet()
        index, self.added_count = self.choose_row(sheet), self.added_count + 1
        self.withdrawn_subjects.append(sheet.loc[index, "subject"])
        sheet.loc[index, ["subject", "path"]] = f"added{self.added_count}", f"added{self.added_count}.nii"
        self.write_scan(sheet.loc[index])
        write_sheet(self.directory, sheet)

    def replace_scan(self):
        sheet = self.read_sheet()
        row = sheet.loc[self.choose_row(sheet)]
        overwrite_keeping_mtime(self.directory / row["path"], lambda _: self.write_scan(row))

    def set_random_mtimes(self):
        for path in self.directory.rglob("*"):
            os.utime(path, (0, time.time() - self.rng.uniform(10, 1e6)))

    def delete_output(self):
        outputs = sorted(
            select_output_digests(hash_tree(self.directory / "results")).keys() - {"cohort/split.json"}
        )
        (self.directory / "results" / self.rng.choice(outputs)).unlink()

    def copy_study(self):
        copy = self.directory.with_name(f"{self.directory.name}-copy")
        ignore = shutil.ignore_patterns(".snakemake")
        self.directory = shutil.copytree(self.directory, copy, ignore=ignore, copy_function=shutil.copyfile)

    def read_sheet(self):
        return read_tsv(self.directory / "cohort.tsv")

    def choose_row(self, sheet):
        """A row whose results directory contains none of USER_FILES."""
        return self.rng.choice(sheet.index[sheet["subject"].str.fullmatch(r"subject(?!01)\d+")].tolist())

    def write_scan(self, row):
        darkening = {LESION_REGION: 0.4 * (row["group"] == CASE_GROUP)}
        write_head(self.directory / row["path"], self.rng.randrange(2000, 10**6), darkening)


def select_output_digests(digests):
    """The digests of gashap's outputs, which are blank for files that contain a time or a path."""
    return {
        name: digest if not name.endswith((".pdf", ".log", "left_out.tsv")) else ""
        for name, digest in digests.items()
        if not name.startswith((".gashap/", "superseded/")) and name not in USER_FILES
    }


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(*map(int, os.environ.get("GASHAP_TEST_SEEDS", "0:1").split(":"))))
def test_edited_study_equals_fresh_run(study_directory, tmp_path, seed):
    check_edit_sequence(shutil.copytree(study_directory, tmp_path / "study"), "all", seed)


@pytest.mark.slow
def test_edited_preprocessing_equals_fresh_run(tmp_path):
    directory = tmp_path / "study"
    directory.mkdir()
    write_cohort(directory, 6)
    run_snakemake(directory, "preprocess")
    check_edit_sequence(directory, "preprocess", seed=1)


def check_edit_sequence(directory, target, seed):
    rng = random.Random(seed)
    study = EditedStudy(directory, target, rng)
    input_edits = [
        "change_setting",
        "swap_groups",
        "shuffle_rows",
        "change_age",
        "replace_subject",
        "replace_scan",
    ]
    file_edits = ["set_random_mtimes", "delete_output", "copy_study"]
    for _ in range(3):
        steps = [*rng.sample(input_edits, rng.randint(1, 2)), rng.choice(file_edits)]
        for step in [*steps, rng.choice(["kill_workflow", "kill_workflow", "run_preprocessing"])]:
            print(step, study.settings)
            getattr(study, step)()
    study.run_workflow()

    results, fresh_directory = study.directory / "results", directory.with_name("fresh")
    shutil.copytree(study.directory, fresh_directory, ignore=shutil.ignore_patterns("results", ".snakemake"))
    (fresh_directory / "results/cohort").mkdir(parents=True)
    shutil.copy(results / "cohort/split.json", fresh_directory / "results/cohort")
    run_snakemake(fresh_directory, target, **study.settings)
    expected = select_output_digests(hash_tree(fresh_directory / "results"))
    assert select_output_digests(hash_tree(results)) == expected
    assert ("report.html" if target == "all" else "qc.tsv") in expected
    assert [(results / name).read_text() for name in USER_FILES] == ["user content"] * len(USER_FILES)
    for subject in study.withdrawn_subjects:
        assert not [
            path for path in results.rglob("*") if path.is_file() and subject.encode() in path.read_bytes()
        ]
    assert plan_jobs(study.directory, target, **study.settings) == {}
