"""The files of a killed and restarted job. `start_job` simulates the scheduler."""

import pytest

from gashap.errors import GashapError
from gashap.pipeline.journal import Journal
from gashap.pipeline.study_directory import JobDefinition, StudyDirectory

JOB = JobDefinition("report", {"seed": 0}, "code", inputs=[], dependencies=[], outputs=["report.html"])


def start_job(root):
    with StudyDirectory.open_for_writing(root, print) as study:
        study.start_job(JOB)
    return Journal(root, JOB.name, JOB.settings)


def test_start_job_removes_undeclared_file_of_killed_job(tmp_path):
    start_job(tmp_path).claim_file(tmp_path / "figure.png")
    (tmp_path / "figure.png").touch()
    start_job(tmp_path)
    assert not (tmp_path / "figure.png").exists()


def test_claim_file_rejects_revoked_journal(tmp_path):
    revoked_journal, current_journal = start_job(tmp_path), start_job(tmp_path)
    current_journal.claim_file(tmp_path / "report.html")
    with pytest.raises(GashapError, match="has ended"):
        revoked_journal.claim_file(tmp_path / "report.html")
    with pytest.raises(GashapError, match="settings changed"):
        Journal(tmp_path, JOB.name, {"seed": 1})


def test_claim_file_preserves_foreign_file(tmp_path):
    journal = start_job(tmp_path)
    (tmp_path / "figure.png").write_text("user content")
    with pytest.raises(GashapError, match="did not write"):
        journal.claim_file(tmp_path / "figure.png")
    start_job(tmp_path)
    assert (tmp_path / "figure.png").read_text() == "user content"
