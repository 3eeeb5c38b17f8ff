import pytest

from made_up_report import write_reported


@pytest.fixture(scope="session")
def reported(tmp_path_factory):
    """Write both reports of a made-up run, with blank figures. `change` may edit the run's folder first."""
    return lambda *change, **run: write_reported(tmp_path_factory.mktemp("report"), *change, **run)
