"""Try the patch on copies of real tuning.cc files: `python benchmarks/collectives_patch.py FILE...`."""

import shutil
import sys
import tempfile
from pathlib import Path

from ridgepoint.collectives.patch import patch_file
from ridgepoint.collectives.rules import Rule
from ridgepoint.errors import RidgepointError

RULES = [Rule("all_reduce", 2, 16, 4096, 1 << 20, "tree", "ll")]


def trial(path: Path) -> bool:
    with tempfile.TemporaryDirectory() as folder:
        copy = Path(shutil.copyfile(path, Path(folder) / "tuning.cc"))
        try:
            applied = bool(patch_file(copy, RULES))
        except RidgepointError as refusal:
            print(f"{path}: {refusal}")
            return False
        idempotent = not patch_file(copy, RULES)
        patch_file(copy, [])
        restored = copy.read_bytes() == path.read_bytes()
    print(f"{path}: {applied=} {idempotent=} {restored=}")
    return applied and idempotent and restored


if __name__ == "__main__":
    passed = [trial(Path(name)) for name in sys.argv[1:]]
    sys.exit(0 if all(passed) else 1)
