"""What can be told of a Python kernel without running it, and so without a GPU."""

import symtable
from importlib.util import decode_source

from ridgepoint.build.catalog import Kernel
from ridgepoint.errors import RidgepointError


def check_source(kernel: Kernel) -> None:
    if kernel.kind != "python" or not kernel.file.is_file():
        return
    try:
        text = decode_source(kernel.file.read_bytes())
        compile(text, kernel.file, "exec", dont_inherit=True)
    except (SyntaxError, ValueError) as error:
        place = (
            f", line {error.lineno}: {error.msg}" if isinstance(error, SyntaxError) and error.lineno else f": {error}"
        )
        raise RidgepointError(f"kernel `{kernel.name}`: {kernel.file}{place}") from error
    names = symtable.symtable(text, str(kernel.file), "exec").get_symbols()
    bound = {name.get_name() for name in names if name.is_assigned() or name.is_imported() or name.is_declared_global()}
    if kernel.function not in bound and "import *" not in text:
        raise RidgepointError(
            f"kernel `{kernel.name}`: {kernel.file} defines no function `{kernel.function}`; "
            "name yours with `function:` in the config"
        )
