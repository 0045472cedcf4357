import re

import pytest
import yaml

from tests.docs.markdown import ROOT, code_blocks
from tests.docs.reader import follow
from tests.support.storage import Storage, built_in

README = ROOT / "README.md"
PAGES = [README, ROOT / "CONTRIBUTING.md", *sorted((ROOT / "docs").glob("*.md"))]


def test_the_readmes_controller_is_the_example_and_its_commands_work(tmp_path):
    blocks = code_blocks(README)
    assert [block.text for block in blocks if "file" in block.marks] == [(ROOT / "examples" / "greeter.py").read_text()]
    follow(blocks, tmp_path)


def test_a_rollback_can_be_tried_without_a_cluster(tmp_path):
    blocks = code_blocks(ROOT / "docs" / "local-driver.md")
    first = next(index for index, block in enumerate(blocks) if block.text.startswith("snapctl dev"))
    last = next(index for index, block in enumerate(blocks) if "output" in block.marks)
    follow(blocks[first : last + 1], tmp_path)


def test_the_readme_skips_only_targets_of_the_makefile():
    (skipped,) = (block.text for block in code_blocks(README) if "skip" in block.marks)
    assert [line.split()[:2] for line in skipped.splitlines()] == [["make", "demo"], ["make", "test"]]
    assert re.findall(r"^(demo|test):", (ROOT / "Makefile").read_text(), re.MULTILINE) == ["demo", "test"]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere_and_the_readme_reaches_each_page(page):
    targets = re.findall(r"\]\((?!https?:)([^)#]+)", re.sub(r"`[^`\n]*`", "", page.read_text()))
    assert [target for target in targets if not (page.parent / target).exists()] == []
    assert page == README or f"({page.relative_to(ROOT)})" in README.read_text()


async def test_the_server_accepts_the_manifests_about_snapshots_and_schedules(cluster):
    await Storage(cluster).install()
    await cluster.install(*built_in("schedule"))
    blocks = [block for name in ("snapshots", "schedules") for block in code_blocks(ROOT / f"docs/{name}.md", "yaml")]
    manifests = [manifest for block in blocks if "kind" in (manifest := yaml.safe_load(block.text))]
    assert len(manifests) == 3
    for manifest in manifests:
        created = await cluster.client.create(manifest)
        await cluster.client.delete(created)
        assert {**created, "metadata": manifest["metadata"]} == manifest
