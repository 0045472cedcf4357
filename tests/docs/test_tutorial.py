import re
import tomllib

import pytest

from tests.docs.markdown import ROOT, Block, code_blocks
from tests.docs.reader import follow
from tests.examples.typing_check import assert_strictly_typed

BLOCKS = code_blocks(ROOT / "docs" / "tutorial.md")


@pytest.mark.slow
def test_a_reader_gets_to_the_end(tmp_path):
    assert_strictly_typed("notices.py", cwd=follow(BLOCKS, tmp_path))


def test_only_the_installation_is_skipped_and_its_extra_brings_pytest():
    (installation,) = (block.text for block in BLOCKS if "skip" in block.marks)
    (extra,) = re.findall(r"pip install '\.\[(\w+)\]'", installation)
    extras = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["optional-dependencies"]
    assert {"pytest", "pytest-asyncio"} <= {re.match(r"[\w-]+", each)[0] for each in extras[extra]}


@pytest.mark.parametrize(
    ("blocks", "complaint"),
    [
        ([Block("sh", {}, "false | cat\necho on\n")], "ended with 1"),
        ([Block("sh", {}, "echo one\n"), Block("text", {"output": ""}, "two\n")], "no 'two'"),
        ([Block("sh", {"until": "ready"}, "echo gone\n")], "only said"),
        ([Block("python", {}, "print()\n")], "mark this block"),
    ],
)
def test_a_page_that_is_wrong_fails(blocks, complaint, tmp_path):
    with pytest.raises(AssertionError, match=complaint):
        follow(blocks, tmp_path)
