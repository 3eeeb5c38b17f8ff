"""ridgepoint as a user gets it: built, and installed into a clean environment far from the checkout."""

import json
import os
import shutil
import subprocess
import sys
import tarfile
import zipfile

import pytest
import yaml

from standins import CHECKOUT, HERE, SMALL_STUDY, jobs_in, plain_environment

UV = shutil.which("uv")
BUNDLED = (
    *("Snakefile", "config", "docs", "envs", "examples", "kernels", "profiles", "recordings"),
    *("workflow/rules", "workflow/schemas"),
)
PRODUCTS = ("roofline.png", "ladder.png", "shapes.png", "clocks.png", "report.md", "report.html", "run.tgz")

pytestmark = [pytest.mark.slow, pytest.mark.skipif(not UV and os.environ.get("CI") != "true", reason="needs uv")]


def call(*command, folder=None, environment=None):
    """What it printed. The checkout's package is out of its reach."""
    environment = environment or plain_environment() | {"PYTHONPATH": ""}
    done = subprocess.run(command, cwd=folder, env=environment, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout + done.stderr


def install(folder, *requirement):
    call(UV, "venv", "--python", sys.executable, folder)
    call(UV, "pip", "install", "--no-config", "--compile-bytecode", "--python", folder, *requirement)
    return folder / "bin"


@pytest.fixture(scope="module")
def distributions(tmp_path_factory):
    """The wheel is built from the sdist, so whatever the wheel does, the sdist can."""
    folder = tmp_path_factory.mktemp("dist")
    call(UV, "build", "--out-dir", folder, CHECKOUT)
    return next(folder.glob("*.tar.gz")), next(folder.glob("*.whl"))


@pytest.fixture(scope="module")
def from_wheel(distributions, tmp_path_factory):
    return install(tmp_path_factory.mktemp("from_wheel"), distributions[1])


@pytest.fixture(scope="module")
def from_git(distributions, tmp_path_factory):
    """From a new repository of the files as they are now, committed or not."""
    folder = tmp_path_factory.mktemp("repository")
    with tarfile.open(distributions[0]) as sdist:
        sdist.extractall(folder, filter="data")
    (repository,) = folder.iterdir()
    git = ("git", "-C", repository, "-c", "user.name=test", "-c", "user.email=test@localhost")
    for command in (["init"], ["add", "."], ["commit", "--no-gpg-sign", "-m", "Test"]):
        call(*git, *command)
    return install(tmp_path_factory.mktemp("from_git"), "--no-deps", f"git+{repository.as_uri()}")


def test_the_wheel_carries_the_workflow_as_the_checkout_lays_it_out(distributions):
    with zipfile.ZipFile(distributions[1]) as wheel:
        carried = {name.removeprefix("ridgepoint/bundled/") for name in wheel.namelist() if "/bundled/" in name}
    files = (path for part in BUNDLED for path in [CHECKOUT / part, *(CHECKOUT / part).rglob("*")] if path.is_file())
    assert carried == {str(path.relative_to(CHECKOUT)) for path in files}


def test_a_git_url_installs_the_wheels_files(from_git, from_wheel):
    def files(environment):
        (package,) = environment.glob("lib/*/site-packages/ridgepoint")
        return {path.relative_to(package): path.read_bytes() for path in package.rglob("*.*") if path.suffix != ".pyc"}

    assert files(from_git.parent) == files(from_wheel.parent)


def test_all_makes_the_figures_and_the_report_in_an_empty_folder_without_cupy(from_wheel, tmp_path):
    assert not list(from_wheel.parent.glob("lib/*/site-packages/cupy*"))
    output = call(from_wheel / "ridgepoint", "run", "all", folder=tmp_path)
    assert "bundled recording" in output
    assert str(CHECKOUT / "workflow") not in output
    assert all((tmp_path / "results" / name).stat().st_size for name in PRODUCTS)


def test_the_wheel_measures_with_a_local_config_over_the_defaults(from_wheel, gpu_machine, tmp_path):
    (tmp_path / "config.yaml").write_text(yaml.safe_dump(SMALL_STUDY | {"sanitize": False}))
    machine = gpu_machine | {"PYTHONPATH": str(HERE / "python")}
    call(from_wheel / "ridgepoint", "run", "results/timing.txt", folder=tmp_path, environment=machine)
    run = json.loads((tmp_path / "results/run.json").read_text())
    assert (run["recording"], run["settings"]["sizes"], run["settings"]["portable"]) == (False, [64], True)


def test_the_wheel_finds_its_slurm_profile(from_wheel, tmp_path):
    arguments = ("--profile", "profiles/slurm", "-n", "--config", "slurm={partition: big}", "--", "all")
    output = call(from_wheel / "ridgepoint", "run", *arguments, folder=tmp_path)
    assert "slurm_partition=big" in output
    assert output.count("Group job gpu") == 1
    assert jobs_in(output).count("profile") == 12


def test_an_editable_install_uses_the_checkout(tmp_path):
    programs = install(tmp_path, "--no-deps", "--editable", CHECKOUT)
    where = "import importlib.util; print(importlib.util.find_spec('ridgepoint').origin)"
    assert call(programs / "python", "-c", where).strip() == str(CHECKOUT / "workflow/scripts/ridgepoint/__init__.py")


@pytest.mark.parametrize(
    ("platform", "extra", "cupy"),
    [("aarch64-apple-darwin", "cuda13", []), ("x86_64-manylinux_2_28", "cuda12", ["cupy-cuda12x"])],
)
def test_other_machines_can_install_it(platform, extra, cupy):
    resolve = (UV, "pip", "compile", "--no-config", "--no-annotate", "--python-platform", platform)
    pins = call(*resolve, "--extra", extra, CHECKOUT / "pyproject.toml").splitlines()
    assert [pin.split("==")[0] for pin in pins if pin.startswith(("cupy", "nvidia-cuda"))] == cupy
