"""`ridgepoint new`"""

from typing import Annotated

import typer

from ridgepoint.cli.output import JsonFlag, print_json


def new(
    name: Annotated[str, typer.Argument(help="The kernel's name. NAME.py is the same as --triton.")],
    triton: Annotated[bool, typer.Option("--triton", help="Write it in Triton instead of CUDA.")] = False,
    operator: Annotated[bool, typer.Option("--operator", help="Write a torch problem and two candidates.")] = False,
    as_json: JsonFlag = False,
) -> None:
    """Write a working kernel file, and a config that measures it, in the current folder."""
    if operator:
        from ridgepoint.ops.pytorch.starter import write_operator

        problem, candidates, config = write_operator(name)
        files = {"problem": problem, "candidates": candidates, "config": config}
        wrote = f"{problem}, two candidates in {candidates}/, and {config}"
        steps = {"Check and time them:": f"op {problem} {candidates}"}
    else:
        from ridgepoint.build.starter import write_starter

        kernel, config = write_starter(name, triton)
        files, wrote = {"kernel": kernel, "config": config}, f"{kernel} and {config}"
        steps = {"Without a GPU:": f"sass {kernel}"} if kernel.suffix == ".cu" else {}
        steps["Check and time it:"] = f"bench ./{kernel} 4096"
    if as_json:
        return print_json({role: str(path) for role, path in files.items()})
    print(f"Wrote {wrote}.")
    for step, command in (steps | {"Every stage:": f"run all --configfile {config}"}).items():
        print(f"  {step:<{max(map(len, steps))}}  ridgepoint {command}")
