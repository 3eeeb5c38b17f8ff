"""The table of stages, and the targets that are read from it."""

from types import SimpleNamespace

import pytest

from ridgepoint.core.assets import VERSION
from ridgepoint.core.files import atomic_folder, remove_scratch
from ridgepoint.plan import command
from ridgepoint.plan.stage import Step
from ridgepoint.plan.stages import STAGES, at, maker_of, needs
from ridgepoint.plan.targets import Targets

SETTINGS = {"profiled": ["k0", "k1"]}


def stages_for(*targets):
    return [stage.name for stage in Targets.of(targets).stages]


@pytest.mark.parametrize("stage", STAGES.values(), ids=STAGES)
def test_a_row_follows_what_it_needs_and_alone_makes_its_files(stage):
    order = list(STAGES.values())
    assert all(order.index(maker) < order.index(stage) for _, maker in needs(stage))
    for file in (*stage.outputs, *stage.other_files):
        example = file.replace("{kernel}", "k1").replace("*", "x")
        assert [other for other in order if other.makes(example)] == [stage]
        assert stages_for(f"results/{example}") == stages_for(stage.name)
    assert stage.step == Step.OPEN or callable(stage.function())


def test_every_profile_follows_every_timing():
    for profile in at(Step.PROFILE):
        assert {maker for _, maker in needs(profile)} >= set(at(Step.MEASURE))


def test_a_target_needs_no_more_than_it_is_made_from():
    assert "profile" not in stages_for("tables")
    assert stages_for("./results/sass.txt") == ["build", "sass_table"]
    assert stages_for("fixpipe", "results/verify.txt") == ["build", "open_run", "verify"]
    assert "random_timing" not in stages_for("all")
    assert "random_timing" in stages_for("all", "random_shapes")
    assert stages_for("tables", "results/run.tgz") == stages_for("someone_elses_rule") == stages_for("all")
    assert maker_of("ladder.svg") == maker_of("ladder.pdf") == STAGES["ladder_figure"]


def test_naming_one_optional_stage_adds_no_other():
    for stage in at(Step.MEASURE, Step.PROFILE, Step.DERIVE):
        assert {asked.setting for asked in Targets.of([stage.name]).asked_for} <= {stage.setting, ""}
    assert STAGES["inputs"] in Targets.of(["results/inputs.svg"]).asked_for
    assert not Targets.of(["all"]).asked_for


def test_one_named_profile_needs_no_other():
    assert Targets.of(["results/prof_k1.ncu-rep", "tables"]).files(SETTINGS, Step.PROFILE) == ["prof_k1.json"]
    both = ["prof_k0.json", "prof_k1.json"]
    assert Targets.of(["results/prof_k1.json", "roofline"]).files(SETTINGS, Step.PROFILE) == both


def test_targets_are_read_from_the_workflows_settings():
    settings = SimpleNamespace(targets=frozenset(), forcerun={"tables"}, forcetargets=False)
    workflow = SimpleNamespace(dag_settings=settings, default_target="all")
    assert command.targets(workflow).names == {"all", "tables"}
    assert command.forced(workflow).names == {"tables"}


@pytest.mark.parametrize(("arguments", "expected"), [("-j 2", False), ("-j 2 --executor slurm -n", True)])
def test_jobs_alone_do_not_make_a_cluster(monkeypatch, tmp_path, arguments, expected):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("sys.argv", ["snakemake", *arguments.split()])
    workflow = SimpleNamespace(remote_exec=False, overwrite_workdir=None, resource_settings=SimpleNamespace(nodes=2))
    assert command.is_on_cluster(workflow) is expected


def test_a_folder_appears_whole_or_not_at_all(tmp_path):
    with atomic_folder(tmp_path / "whole") as folder:
        (folder / "timing.txt.partial").touch()
        assert not (tmp_path / "whole").exists()
    killed = atomic_folder(tmp_path / "half")
    (killed.__enter__() / ".partial-0-run.json").touch()
    remove_scratch(tmp_path)
    assert [path.name for path in tmp_path.rglob("*")] == ["whole", "timing.txt.partial"]


def test_version_and_help(ridgepoint):
    assert ridgepoint("--version")[:2] == (0, f"ridgepoint {VERSION}\n")
    status, text, _ = ridgepoint("run", "--help")
    assert status == 0 and len(text.splitlines()) < 70
    assert all(name in text for name in ("remeasure", "collectives", "bench_median.csv", *STAGES))
