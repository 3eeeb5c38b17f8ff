"""`ridgepoint new`"""

from typing import Annotated

import typer

from ridgepoint.cli.output import JsonFlag, print_json

app = typer.Typer()


@app.command()
def new(
    name: Annotated[str, typer.Argument(help="The kernel's name. NAME.py is the same as --triton.")],
    triton: Annotated[bool, typer.Option("--triton", help="Write it in Triton instead of CUDA.")] = False,
    operator: Annotated[bool, typer.Option("--operator", help="Write a torch problem and two candidates.")] = False,
    as_json: JsonFlag = False,
) -> None:
    """Write a working kernel file, and a config that measures it, in the current folder."""
    if operator:
        return _new_operator(name, as_json)
    from ridgepoint.build.starter import write_starter

    kernel, config = write_starter(name, triton)
    if as_json:
        print_json({"kernel": str(kernel), "config": str(config)})
        return
    print(f"Wrote {kernel} and {config}.")
    if kernel.suffix == ".cu":
        print(f"  Without a GPU:      ridgepoint sass {kernel}")
    print(f"  Check and time it:  ridgepoint bench ./{kernel} 4096")
    print(f"  Every stage:        ridgepoint run all --configfile {config}")


def _new_operator(name: str, as_json: bool) -> None:
    from ridgepoint.ops.pytorch.starter import write_operator

    problem, candidates, config = write_operator(name)
    if as_json:
        print_json({"problem": str(problem), "candidates": str(candidates), "config": str(config)})
        return
    print(f"Wrote {problem}, two candidates in {candidates}/, and {config}.")
    print(f"  Check and time them:  ridgepoint op {problem} {candidates}")
    print(f"  Every stage:          ridgepoint run all --configfile {config}")
