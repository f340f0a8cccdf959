import shutil

import pytest
from workflow_runs import run_snakemake, write_cohort


@pytest.fixture(scope="session", name="study_directory")
def create_finished_study(tmp_path_factory):
    """A finished run of the whole workflow."""
    directory = tmp_path_factory.mktemp("study") / "with spaces"
    directory.mkdir()
    write_cohort(directory)
    run_snakemake(directory)
    return directory


@pytest.fixture(name="backup_directory")
def back_up_study(study_directory, tmp_path):
    """A copy of the study. The test may change the study itself, which is then restored."""
    backup = shutil.copytree(study_directory, tmp_path / "before")
    yield backup
    shutil.rmtree(study_directory)
    shutil.copytree(backup, study_directory)


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    """Group the tests for xdist: those of the shared study, and each other file. The slowest start first."""
    items.sort(
        key=lambda item: ("study_directory" not in item.fixturenames, item.path.parent.name != "workflow")
    )
    for item in items:
        item.add_marker(
            pytest.mark.xdist_group("study" if "study_directory" in item.fixturenames else item.path.stem)
        )
