from pathlib import Path

import pytest

from ridgepoint.core import limits
from ridgepoint.errors import RidgepointError


def test_text_is_the_same_whole_and_by_line(tmp_path):
    (file := tmp_path / "a").write_bytes(b"\xef\xbb\xbfa\r\n\xff\rb")
    assert list(limits.read_lines(file, 1)) == limits.read_text(file, 1).splitlines(True) == ["a\n", "\ufffd\n", "b"]


def test_an_endless_file_is_refused():
    with pytest.raises(RidgepointError, match="line 1: the line is over the limit of 16 MiB"):
        list(limits.read_lines(Path("/dev/zero"), 1000))
    with pytest.raises(RidgepointError, match="/dev/urandom is over the limit of 1 MiB"):
        list(limits.read_lines(Path("/dev/urandom"), 1))
    with pytest.raises(RidgepointError, match="/dev/zero is over the limit of 1 MiB"):
        limits.read_text(Path("/dev/zero"), 1)


@pytest.mark.parametrize("depth", [51, 100_000])
def test_json_is_nested_50_deep_at_most(tmp_path, depth):
    (file := tmp_path / "a.json").write_text("[" * 50 + "1" + "]" * 50)
    assert str(limits.read_json(file, 1)) == file.read_text()
    file.write_text("[" * depth + "]" * depth)
    with pytest.raises(RidgepointError, match="limit of 50 levels"):
        limits.read_json(file, 1)
