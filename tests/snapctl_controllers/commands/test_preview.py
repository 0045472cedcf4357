import io
import json
import sys

import pytest
import yaml

from tests.support.schedules import HOURLY, STORK

POLICY = f"""\
# für die Nacht
apiVersion: {STORK}
kind: SchedulePolicy
metadata:
  name: nightly
policy:
  timeZone: Europe/Berlin
  daily:
    time: "22:30"
    retain: 2
"""
OTHER = "apiVersion: v1\nkind: ConfigMap\nmetadata: {name: other}\n"


@pytest.fixture
def preview(offline, tmp_path):
    def call(content, *arguments):
        path = tmp_path / "policy.yaml"
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return offline("preview", "-f", path, "--from=2030-03-30", "--runs=2", *arguments)

    return call


SAVED = {
    "plain": POLICY,
    "bom": POLICY.encode("utf-8-sig"),
    "crlf": POLICY.replace("\n", "\r\n"),
    "utf-16": POLICY.replace("\n", "\r\n").encode("utf-16"),
    "cp1252": POLICY.encode("cp1252"),
    "unquoted": POLICY.replace('"', ""),
    "documents": f"---\n{OTHER}---\n\ufeff{POLICY}---\n",
    "empty-section": POLICY + "  weekly:\n",
    "json-list": json.dumps({"kind": "List", "items": [yaml.safe_load(POLICY)]}, indent="\t"),
}


@pytest.mark.parametrize("form", SAVED)
def test_a_file_as_people_save_it(preview, form):
    assert preview(SAVED[form], "-ojson").data["policies"] == [
        {
            "name": "nightly",
            "timeZone": "Europe/Berlin",
            "start": "2030-03-29T23:00:00Z",
            "runs": [  # the clocks change between them
                {"time": "2030-03-30T21:30:00Z", "section": "daily", "prunedAt": "2030-04-01T20:30:00Z"},
                {"time": "2030-03-31T20:30:00Z", "section": "daily", "prunedAt": "2030-04-02T20:30:00Z"},
            ],
            "retention": [{"section": "daily", "retain": 2, "historySeconds": 86400}],
        }
    ]


def test_sections_are_merged_and_shown_in_the_policys_zone(preview):
    both = POLICY + "  interval: {intervalMinutes: 52704000, retain: 999999999}\n---\n" + POLICY.replace("nightly", "b")
    assert [" ".join(line.split()) for line in preview(both, "nightly").out.splitlines() if line] == [
        "Policy nightly (times in Europe/Berlin)",
        "RUN DUE SECTION KEPT UNTIL",
        "Sat 2030-03-30 00:00 CET now interval -",
        "Sat 2030-03-30 22:30 CET in 22h30m daily Mon 2030-04-01 22:30 CEST",
        "SECTION KEEPS OLDEST TO NEWEST",
        "interval 999999999 -",
        "daily 2 1d",
    ]
    assert len(preview(both, "-ojson").data["policies"]) == 2


@pytest.mark.parametrize(
    ("content", "said"),
    [
        (POLICY.replace("retain", "retian"), "policy.daily has no field 'retian'"),
        (POLICY.replace("retain: 2", "retain: two"), "policy.daily.retain"),
        (POLICY.replace("22:30", "25:30"), "policy.daily.time"),
        (POLICY.replace("    retain", "\tretain"), "line 10"),
        (POLICY + POLICY, "gives apiVersion again"),
        (POLICY.replace("policy:", "spec:"), "no policy field"),
        (OTHER, "has no NamespacedSchedulePolicy or SchedulePolicy"),
        ("", "has no"),
        (b"\x89PNG\r\n\x1a\n\x00", "not valid YAML"),
    ],
    ids=range(9),
)
def test_a_mistake_in_a_file_gets_one_line(preview, content, said):
    assert preview(content).failed(1, said)


def test_what_the_locale_cannot_show_is_escaped(preview, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(sys, "stdout", stream := io.TextIOWrapper(io.BytesIO(), "ascii"))
        assert preview(POLICY.replace("nightly", "nächtlich")).code == 0
    assert rb"Policy n\xe4chtlich" in stream.buffer.getvalue()


def test_a_wrong_start_and_a_file_without_the_flag(preview, offline, tmp_path):
    assert preview(POLICY, "--from=tomorrow").failed(2, "--from")
    assert offline("preview", tmp_path / "policy.yaml").failed(2, "put -f before it")


async def test_a_namespaces_policy_hides_the_clusters(cli, storage, schedules):
    name = storage.unique("policy")
    await schedules.set_policy({"daily": {"time": "1am"}}, name, "SchedulePolicy")
    await schedules.set_policy(HOURLY, name)
    for target, section in ((name, "interval"), (f"schedulepolicies/{name}", "daily")):
        assert (await cli("preview", target, "-ojson")).data["policies"][0]["runs"][0]["section"] == section
    assert "no timeZone" in (await cli("preview", name)).out
    assert (await cli("preview", "typo")).failed(1, "there is no")
