"""`ridgepoint new`"""

from typing import Annotated

import typer

from ridgepoint.cli.output import JsonFlag, print_json

app = typer.Typer()


@app.command()
def new(
    name: Annotated[str, typer.Argument(help="The kernel's name. NAME.py is the same as --triton.")],
    triton: Annotated[bool, typer.Option("--triton", help="Write it in Triton instead of CUDA.")] = False,
    as_json: JsonFlag = False,
) -> None:
    """Write a working kernel file, and a config that measures it, in the current folder."""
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
