import random
import re

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from informers import Selector
from informers.selectors import MAX_LENGTH
from snapctl import ApiError
from tests.informers.support import config_map

OBJECTS = {
    "none": {},
    "web": {"app": "web", "n": "1"},
    "db": {"app": "db", "n": "010", "example.com/in": "in"},
    "blank": {"app": "", "n": "x", "in": "notin"},
    "huge": {"n": str(2**63 - 1)},
    "over": {"n": str(2**63)},
}
TABLE = {
    " ": "none web db blank huge over",
    "app=web": "web",
    " app == web ,\tn ": "web",
    "app=": "blank",
    "app!=web": "none db blank huge over",
    "app in (web, db)": "web db",
    "app in(web,)": "web blank",
    "app in ()": "blank",
    "app notin (web,db),app": "blank",
    "! app": "none huge over",
    "n>1": "db huge",
    "n<10": "web",
    f"n>{2**63 - 2}": "huge",
    "example.com/in=in": "db",
    "in in (notin)": "blank",
    "app=web,app=db": "",
}
INVALID = [
    *(",", "a,", "a,,b", "=a", "a=b=c", "a===b", "a b", "!a=b", "!", "a in b", "a in (b", "a in (b c)", "a IN (b)"),
    *("a>b", "a>", "a>-1", f"a>{2**63}", "a=-b", "a=é", "a\f", "a=b\u00a0", "/a", "A.b/c", "a/b/c", "a" * 64),
]
PIECES = ["app", "n", "in", "notin", "web", "1", "example.com/in", "-", " ", ",", "=", "!=", "!", "<", ">", "(", ")"]


def selected(text):
    return {name for name, labels in OBJECTS.items() if Selector(text).matches(labels)}


@pytest.mark.parametrize("text", TABLE)
def test_what_a_selector_selects(text):
    assert selected(text) == set(TABLE[text].split())


@pytest.mark.parametrize("labels", [*INVALID, {"a": "b,c=d"}, {"a": 1}, {1: "a"}, {"a,b": "c"}], ids=ascii)
def test_an_invalid_selector_is_refused(labels):
    with pytest.raises(ValueError, match="label"):
        Selector(labels)


def test_a_list_is_no_selector():
    with pytest.raises(TypeError, match="a list is no label selector"):
        Selector(["app=web"])


def expression(operator, values=None):
    return {"matchExpressions": [{"key": "n", "operator": operator, "values": values}]}


def test_a_manifests_selector_is_read():
    spec = {"matchLabels": {"app": "web"}, **expression("NotIn", ["2", "1"])}
    assert str(Selector.from_spec(spec)) == "app=web,n notin (1,2)"
    assert str(Selector.from_spec(expression("DoesNotExist"))) == "!n"
    assert not Selector.from_spec({"matchLabels": None})


@pytest.mark.parametrize(
    "spec",
    [
        {"app": "web"},
        {"match_labels": {"app": "web"}},
        expression("In", "web"),
        expression("In", []),
        expression("Exists", ["1"]),
        expression("Equals", ["1"]),
    ],
    ids=str,
)
def test_a_mistaken_manifest_selector_is_refused_rather_than_guessed_at(spec):
    with pytest.raises(ValueError, match=r"selector|label|operator"):
        Selector.from_spec(spec)


def random_selector(rng):
    def term():
        values = ",".join(rng.choices(["web", "db", "", " in ", "1"], k=rng.randrange(4)))
        tests = ["", "=web", "==1", "!= db", "=", ">1", " < 10", f" in ({values})", f" notin({values})"]
        return rng.choice(["", "", " ", "!"]) + rng.choice(["app", "n", "in", "example.com/in"]) + rng.choice(tests)

    text = ",".join(term() for _ in range(rng.randint(1, 2)))
    at = rng.randint(0, len(text))
    return rng.choice([text, text[:at] + rng.choice(PIECES) + text[at:], text[:at] + text[at + 1 :]])


async def test_selectors_mean_what_they_mean_to_the_server(cluster):
    async def on_the_server(text):
        path = f"/api/v1/namespaces/{cluster.namespace}/configmaps"
        try:
            answer = await cluster.client.request("GET", path, params={"labelSelector": text})
        except ApiError as error:
            assert error.code == 400
            return None
        return {item["metadata"]["name"] for item in answer["items"]}

    for name, labels in OBJECTS.items():
        await cluster.client.create(config_map(name, labels))
    rng = random.Random(1)
    for text in [*TABLE, *INVALID, *(random_selector(rng) for _ in range(400))]:
        try:
            ours = selected(text)
        except ValueError:
            ours = None
        else:
            assert await on_the_server(str(Selector(text))) == ours, text
        # The server trips over some runs of commas at the end of a set; what we send has none.
        if not re.search(r",\s*,\s*\)", text):
            assert await on_the_server(text) == ours, text


@settings(derandomize=True, max_examples=300, deadline=None, suppress_health_check=list(HealthCheck))
@given(st.lists(st.sampled_from(PIECES) | st.text(max_size=2), max_size=8).map("".join))
def test_any_text_is_a_selector_that_survives_printing_or_a_one_line_error(text):
    try:
        selector = Selector(text)
    except ValueError as error:
        assert str(error).isprintable()
    else:
        assert Selector(str(selector)) == selector


@pytest.mark.parametrize("piece", ["a", "a.", "a ", "a in (", "a,", "a-a/", "(,"])
@pytest.mark.parametrize("length", [MAX_LENGTH - 10, 100 * MAX_LENGTH])
def test_a_huge_selector_gets_a_short_error(piece, length):
    with pytest.raises(ValueError, match=r"^.{,250}$"):
        Selector(piece * (length // len(piece)) + "?")
