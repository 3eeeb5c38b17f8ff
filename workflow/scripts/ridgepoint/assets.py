"""Where the workflow's own files are: inside the package when installed, at the top of a checkout otherwise."""

from pathlib import Path

PACKAGE = Path(__file__).resolve().parent
ROOT = PACKAGE / "bundled" if (PACKAGE / "bundled").is_dir() else PACKAGE.parents[2]
KERNELS = ROOT / "kernels"
