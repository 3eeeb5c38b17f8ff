from standins import CHECKOUT, WorkFolder, jobs_in, plain_environment


def test_the_catalogs_snakefile_plans_what_the_main_one_does(tmp_path):
    folder = WorkFolder(tmp_path, plain_environment())
    planned = jobs_in(folder.run("-n", "--snakefile", CHECKOUT / "workflow/Snakefile"))
    assert "report" in planned
    assert sorted(planned) == sorted(jobs_in(folder.run("-n")))
