import json

import pytest

from ridgepoint.models import built


@pytest.fixture
def config_file(tmp_path):
    def write(config, name="config.json"):
        (tmp_path / name).write_text(json.dumps(config))
        return tmp_path / name

    return write


@pytest.fixture
def without_transformers(monkeypatch):
    monkeypatch.setattr(built, "PACKAGES", ("a_package_that_is_absent",))


@pytest.fixture
def shapes(ridgepoint):
    """The command's rows at 32 tokens, as {name: (m, n, k, count)}."""

    def run(source, *options):
        status, out, err = ridgepoint("shapes", source, "--tokens", 32, "--json", *options)
        assert status == 0, err
        return {
            row["name"].removesuffix("-t32"): (row["m"], row["n"], row["k"], row["count"]) for row in json.loads(out)
        }

    return run


@pytest.fixture
def refusal(ridgepoint):
    def run(*arguments):
        status, out, err = ridgepoint("shapes", *arguments)
        assert (status, out, err.count("\n")) == (1, "", 0), err
        return err

    return run
