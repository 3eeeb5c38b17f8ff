import ctypes
import json
import subprocess
from pathlib import Path

import pytest

from collectives.made_up import FUNCTIONS, tuning_source
from ridgepoint.collectives.patch import END

QZ = """test_np=16
all_reduce nodes=2 min_bytes=4K max_bytes=8G algo=tree proto=ll
all_gather min_bytes=0 max_bytes=1K algo=ring proto=ll
"""
SOURCE = tuning_source()
ANCHOR = "  *time = lat * latCount + 1;\n"
TREE_LL, RING_LL, RING_SIMPLE = 0, 3, 5


@pytest.fixture
def source(folder):
    Path("qz.txt").write_text(QZ)
    Path("tuning.cc").write_text(SOURCE)
    return folder / "tuning.cc"


@pytest.mark.parametrize("by_info", [False, True])
@pytest.mark.parametrize("backup", [False, True])
def test_each_signature_compiles_and_picks_the_rule(cli, source, by_info, backup):
    source.write_text(tuning_source(by_info, backup))
    assert cli("patch", "qz.txt", source)[0] == 0
    flags = ["-std=c++17", "-Wall", "-Wtype-limits", "-Werror", "-shared", "-fPIC"]
    subprocess.run(["c++", *flags, source, "-o", "tuning.so"], check=True)
    library = ctypes.CDLL(str(source.with_suffix(".so")))

    def pick(collective, size, nodes=2, ranks=16):
        return library.pick(FUNCTIONS.index(collective), ctypes.c_size_t(size), nodes, ranks)

    assert [pick("all_reduce", size) for size in (4096, 8 << 30)] == [TREE_LL] * 2
    others = [pick("all_reduce", 4095), pick("all_reduce", (8 << 30) + 1), pick("reduce", 4096)]
    assert {*others, pick("all_reduce", 4096, nodes=4), pick("all_reduce", 4096, ranks=8)} == {RING_SIMPLE}
    assert pick("all_gather", 8, nodes=4) == (RING_SIMPLE if backup else RING_LL)


@pytest.mark.parametrize("newline", [b"\n", b"\r\n"])
def test_patching_is_idempotent_and_reverts_byte_for_byte(cli, source, newline):
    original = (b"// \xa9 not UTF-8\n" + SOURCE.encode().rstrip()).replace(b"\n", newline)
    source.write_bytes(original)
    source.chmod(0o640)
    Path("link.cc").symlink_to(source)

    diff = cli("patch", "qz.txt", "link.cc", "--dry-run")[1]
    assert "NCCL_ALGO_TREE && protocol == NCCL_PROTO_LL" in diff and source.read_bytes() == original
    assert cli("patch", "qz.txt", "link.cc")[1] == diff
    once = source.read_bytes()
    assert once != original and once.count(b"\n") == once.count(newline)
    assert json.loads(cli("patch", "qz.txt", "link.cc", "--json")[1])["changed"] is False

    Path("qz.txt").write_text(QZ.replace("4K", "2K"))
    cli("patch", "qz.txt", "link.cc")
    assert source.read_bytes() == once.replace(b"4096", b"2048")
    assert cli("patch", "absent.txt", "link.cc", "--revert")[0] == 0
    assert source.read_bytes() == original
    assert source.stat().st_mode & 0o777 == 0o640 and Path("link.cc").is_symlink()


@pytest.mark.parametrize(
    ("text", "reason"),
    [
        ("int main() {}\n", "defines ncclTopoGetAlgoTime 0 times"),
        (SOURCE.replace("int numPipeOps", "int pipes"), "unknown parameters"),
        (SOURCE.replace(ANCHOR, ANCHOR * 2), "2 statements"),
        (SOURCE.replace(ANCHOR, f"/*\n{ANCHOR}*/\n"), "0 statements"),
        (SOURCE.replace(ANCHOR, f"if (lat) {{\n{ANCHOR}}}\n"), "not a plain statement"),
        (SOURCE.replace(ANCHOR, "") + f"void other() {{\n{ANCHOR}}}\n", "not a plain statement"),
        (SOURCE + END, "not one pair"),
    ],
)
def test_an_unfamiliar_file_is_left_unchanged(cli, source, text, reason):
    source.write_text(text)
    status, out, err = cli("patch", "qz.txt", source)
    assert (status, out, source.read_text()) == (1, "", text)
    assert reason in err


def test_an_algorithm_that_the_version_lacks_is_refused(cli, source):
    Path("qz.txt").write_text(QZ.replace("algo=ring proto=ll", "algo=pat proto=simple"))
    assert "does not have the algorithm pat" in cli("patch", "qz.txt", source)[2]
    assert source.read_text() == SOURCE


@pytest.mark.parametrize("command", [("patch", "qz.txt", "tuning.cc"), ("conf", "qz.txt")])
@pytest.mark.parametrize(
    ("rule", "reason"),
    [
        ("broadcast algo=tree proto=ll", "broadcast has no tree"),
        ("all_gather algo=nvls_tree proto=simple", "all_gather has no nvls_tree"),
        ("all_reduce algo=pat proto=simple", "all_reduce has no pat"),
        ("all_reduce algo=nvls proto=ll", "nvls has no ll"),
    ],
)
def test_a_choice_that_the_collective_lacks_is_refused(cli, source, command, rule, reason):
    Path("qz.txt").write_text(f"test_np=8\n{rule} min_bytes=1K max_bytes=2K")
    status, _, err = cli(*command)
    assert status == 1 and reason in err and source.read_text() == SOURCE and not Path("tuner.conf").exists()


@pytest.mark.parametrize("command", [("patch", "qz.txt", "tuning.cc"), ("conf", "qz.txt")])
def test_ll128_is_never_applied_in_silence(cli, source, command):
    Path("qz.txt").write_text(QZ.replace("proto=ll", "proto=ll128"))
    status, _, err = cli(*command)
    assert status == 0 and "LL128 can silently corrupt data" in err
