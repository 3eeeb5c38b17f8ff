"""Where the workflow's own files are: inside the package when installed, at the top of a checkout otherwise."""

from pathlib import Path

VERSION = "0.1.0"
PACKAGE = Path(__file__).resolve().parents[1]
ROOT = PACKAGE / "bundled" if (PACKAGE / "bundled").is_dir() else PACKAGE.parents[2]
KERNELS = ROOT / "kernels"


def doc(page: str) -> Path:
    """A page of the manual, for a message. The wheel carries them too."""
    return ROOT / "docs" / page
