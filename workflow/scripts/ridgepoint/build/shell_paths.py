"""nvcc runs its steps through a shell, and pastes its arguments in. So it is given only paths that mean nothing there.

Any other path is reached through a link with a plain name. Links are kept, because a binary's line numbers point
through them.
"""

import os
import re
from contextlib import suppress
from pathlib import Path

from platformdirs import user_cache_path

from ridgepoint.core.files import digest, write_text
from ridgepoint.errors import RidgepointError

PLAIN = re.compile(r"[\w./+@-]+", re.ASCII)
PATH_FLAGS = ("-I", "-L", "-isystem", "-include", "--include-path", "--library-path", "--pre-include")
# nvcc puts a macro in double quotes, and other flags in none.
ACTIVE_IN_MACRO, ACTIVE_IN_FLAG = re.compile(r"[$`\n]"), re.compile(r"[$`\n;&|<>()]")


def cache_folder() -> Path:
    return user_cache_path("ridgepoint", ensure_exists=True)


def plain_path(path: Path) -> Path:
    """The same file or folder, under a name that is safe to give nvcc."""
    path = path.absolute()
    if PLAIN.fullmatch(str(path)):
        return path
    if path.is_file() and PLAIN.fullmatch(path.name):
        return plain_path(path.parent) / path.name  # so that its neighbours are still beside it
    link = _links_folder() / f"{digest(str(path))[:16]}-{re.sub(r'[^A-Za-z0-9.]', '_', path.name)[-60:]}"
    with suppress(FileExistsError):
        link.symlink_to(path)
    return link


def source_arguments(source: Path) -> list[str]:
    """nvcc resolves the links in its source's path, so there a file that includes the source stands in."""
    if PLAIN.fullmatch(str(source)) and PLAIN.fullmatch(str(source.resolve())):
        return ["-c", str(source)]
    included = plain_path(source)
    stand_in = _links_folder() / f"{digest(str(included))[:16]}.cu"
    if not stand_in.exists():
        write_text(stand_in, f'#include "{included}"\n')
    return [f"-I{plain_path(source.parent)}", "-c", str(stand_in)]


def plain_flags(kernel: str, flags: tuple[str, ...]) -> list[str]:
    """A user's flags, with their paths made plain. Anything else that the shell would act on is refused."""
    plain = []
    for before, flag in zip(("", *flags), flags, strict=False):
        option = "" if before in PATH_FLAGS else flag[:2] if flag[:2] in PATH_FLAGS else None
        path = flag.removeprefix(option or "")
        if option is not None and path and not PLAIN.fullmatch(path) and os.path.lexists(path):
            flag = f"{option}{plain_path(Path(path))}"
        elif active := (ACTIVE_IN_MACRO if "-D" in (before, flag[:2]) else ACTIVE_IN_FLAG).search(flag):
            raise RidgepointError(
                f"kernel `{kernel}`: the flag {flag!r} holds {active[0]!r}, which nvcc would hand to a shell. "
                "Write it out, or move it into the source"
            )
        plain.append(flag)
    return plain


def with_real_paths(message: str) -> str:
    """A compiler's message, naming the user's own files again."""

    def real(link: re.Match[str]) -> str:
        with suppress(OSError):
            return str(Path(link[0]).readlink())
        return link[0]

    return re.sub(r"/[\w./+@-]*links(-\d+)?/[0-9a-f]{16}-[\w.]*", real, message)


def _links_folder() -> Path:
    folder = cache_folder().resolve() / "links"
    if not PLAIN.fullmatch(str(folder)):
        folder = Path(f"/tmp/ridgepoint-links-{os.getuid()}")
    folder.mkdir(mode=0o700, exist_ok=True)
    if folder.lstat().st_uid != os.getuid():
        raise RidgepointError(f"{folder} belongs to another user; set XDG_CACHE_HOME to a folder with a plain name")
    return folder
