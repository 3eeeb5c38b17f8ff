"""An installed user has no checkout, so a message may name our files only by where they are."""

import ast
import re
import tomllib

from ridgepoint.core.assets import PACKAGE, ROOT, doc

RELATIVE = re.compile(r"(?:^|[\s(`])(?:docs/[\w-]+\.md|examples/\w|benchmarks/\w|README\.md|config/README|kernels/\w)")


def texts(file):
    """Every string but docstrings and the parts of a path."""
    nodes = list(ast.walk(ast.parse(file.read_text())))
    docstrings = {id(node.value) for node in nodes if isinstance(node, ast.Expr)}
    joined = {id(node.right) for node in nodes if isinstance(node, ast.BinOp) and isinstance(node.op, ast.Div)}
    for node in nodes:
        if isinstance(node, ast.Constant) and isinstance(node.value, str) and id(node) not in docstrings | joined:
            yield node.value


def test_no_message_names_a_file_of_the_checkout():
    found = [(file.name, text) for file in PACKAGE.rglob("*.py") for text in texts(file) if RELATIVE.search(text)]
    assert found == []


def test_every_page_that_a_message_names_is_in_the_wheel():
    wheel = tomllib.loads((ROOT / "pyproject.toml").read_text())["tool"]["hatch"]["build"]["targets"]["wheel"]
    pages = {page for file in PACKAGE.rglob("*.py") for page in re.findall(r"\bdoc\(.([\w.-]+).\)", file.read_text())}
    assert wheel["force-include"]["docs"] == "ridgepoint/bundled/docs"
    assert "install.md" in pages
    assert [page for page in pages if not doc(page).is_file()] == []
