"""One run is one GPU, one boot and one binary. run.json says which."""

import platform
import re
import shutil
import subprocess
from dataclasses import replace
from datetime import UTC, datetime
from pathlib import Path

from ridgepoint.core.assets import ROOT, VERSION
from ridgepoint.gpu.card import Card
from ridgepoint.store.build_record import BuildRecord
from ridgepoint.store.run import unused_name
from ridgepoint.store.run_record import Gpu, Identity, Settings


def boot_id() -> str:
    return Path("/proc/sys/kernel/random/boot_id").read_text().strip()


def changes(identity: Identity, card: Card, binary_hash: str) -> str:
    """What keeps this machine from continuing that run, in words; empty if nothing does."""
    pairs = {
        "GPU": (identity.gpu and identity.gpu.uuid, card.uuid),
        "boot": (identity.boot_id, boot_id()),
        "binary": (identity.binary_hash, binary_hash),
    }
    changed = [name for name, (then, now) in pairs.items() if then != now]
    return f"the {' and the '.join(changed)} changed" if changed else ""


def new_identity(label: str) -> Identity:
    """The fields of every archive, with or without an SGEMM run."""
    now = datetime.now(UTC)
    return Identity(
        name=unused_name(f"{now:%Y%m%d-%H%M%S}-{label}"),
        date=now.isoformat(timespec="seconds"),
        host=platform.node(),
        os=platform.platform(),
        ridgepoint=VERSION,
        git_commit=_git_commit(),
    )


def new_gpu_identity(card: Card, build: BuildRecord, settings: Settings, warnings: list[str]) -> Identity:
    words = [word for word in re.findall(r"[a-z0-9]+", card.name.lower()) if word not in ("nvidia", "geforce")]
    return replace(
        new_identity("-".join(words)),
        gpu=Gpu(card.name, card.uuid, card.arch, card.memory_bytes),
        boot_id=boot_id(),
        driver=card.driver,
        toolkit=build["toolkit"],
        cublas=build["cublas"],
        compiler_flags=build["compiler_flags"],
        source_hash=build["source_hash"],
        binary_hash=build["binary_hash"],
        settings=settings,
        warnings=warnings,
        has_sources=True,
    )


def _git_commit() -> str | None:
    if not (ROOT / ".git").exists() or not shutil.which("git"):
        return None
    command = ["git", "-C", str(ROOT), "describe", "--always", "--dirty", "--abbrev=40", "--exclude=*"]
    return subprocess.run(command, capture_output=True, text=True).stdout.strip() or None
