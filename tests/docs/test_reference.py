import inspect
import re
import shutil
import tomllib

import pytest

import snapctl
from tests.docs.markdown import ROOT, Block, code_blocks
from tests.docs.public_api import MODULES, exports, members
from tests.docs.reader import follow
from tests.support.processes import started

DOCS = ROOT / "docs"


def words_in_code(page):
    prose = re.sub(r"(?ms)^```.*?^```$", "", page.read_text())
    return set(re.findall(r"\w+", " ".join(re.findall(r"`([^`]+)`", prose))))


def page_of(module):
    return DOCS / ("testing.md" if module == "snapctl.testing" else "reference.md")


@pytest.mark.parametrize("module", MODULES)
def test_every_public_name_is_explained(module):
    assert exports(module).keys() - words_in_code(page_of(module)) == set()


@pytest.mark.parametrize("module", ["workqueue", "informers", "snapctl", "snapctl.testing"])
def test_every_method_and_property_of_the_library_is_explained(module):
    words = words_in_code(page_of(module)) | words_in_code(DOCS / "reference.md")
    classes = [value for value in exports(module).values() if inspect.isclass(value)]
    missing = [
        f"{cls.__name__}.{name}"
        for cls in classes
        for name, (line, *_) in members(cls).items()
        if re.search(r"\b(def|property|asynccontextmanager) [a-z]", line) and name not in words
    ]
    assert missing == []


@pytest.mark.parametrize("cls", [snapctl.Controller, snapctl.Manager])
def test_every_argument_is_explained(cls):
    assert inspect.signature(cls).parameters.keys() - words_in_code(DOCS / "reference.md") == set()


@pytest.mark.parametrize("name", ["tutorial", "reference", "testing", "from-client-go", "from-kopf"])
def test_links_lead_somewhere(name):
    page = DOCS / f"{name}.md"
    links = re.findall(r"\]\((?!https:)([^)#]*)#?([^)]*)\)", re.sub(r"`[^`\n]+`", "", page.read_text()))
    assert links
    for path, anchor in links:
        headings = re.findall(r"(?m)^#+ (.*)", (DOCS / path if path else page).read_text())
        assert anchor in ["", *(re.sub(r"[^\w -]", "", each).lower().replace(" ", "-") for each in headings)]


async def test_the_plugin_runs_with_its_flag_once_it_is_installed(cluster, tmp_path):
    follow(code_blocks(DOCS / "reference.md"), tmp_path)
    ((group, entries),) = tomllib.loads((tmp_path / "pyproject.toml").read_text())["project"]["entry-points"].items()
    record = tmp_path / "audit-1.dist-info"  # what an installer would write
    record.mkdir()
    (record / "METADATA").write_text("Name: audit\nVersion: 1\n")
    (record / "entry_points.txt").write_text(f"[{group}]\naudit = {entries['audit']}\n")

    spec = {"containers": [{"name": "app", "image": "app:1"}]}
    pod = await cluster.client.create({"apiVersion": "v1", "kind": "Pod", "metadata": {"name": "bare"}, "spec": spec})
    flags = ["--controllers=audit", "--audit-label=owner", f"--namespace={cluster.namespace}"]
    async with started("run", *flags, PYTHONPATH=tmp_path, KUBECONFIG=cluster.kubeconfig):
        (event,) = await cluster.eventually(lambda: cluster.events(pod, "Unlabelled"))
    assert event["message"] == "add the label owner"


def test_the_tests_on_the_testing_page_pass(tmp_path):
    shutil.copy(ROOT / "examples" / "greeter.py", tmp_path)
    checks = [Block("sh", {}, "pytest\n"), Block("text", {"output": ""}, "2 passed\n")]
    follow([*code_blocks(DOCS / "testing.md"), *checks], tmp_path)
