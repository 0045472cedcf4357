import hashlib
import random

import pytest

from snapctl import ConfigError, Controller, LeaderElection, Watch
from snapctl.runtime.election.layout import Layout, fair_share
from snapctl.runtime.shard_informer import shard_of
from tests.snapctl.support import Note, Passes

LAYOUT = Layout("lock", 8, {"site": "namespace"})


def test_the_hash_and_the_record_are_those_of_version_1():
    assert shard_of("shop", 7) == int(hashlib.sha256(b"shop").hexdigest(), 16) % 7
    assert LAYOUT.annotations("me") == {
        "snapctl.io/shards": '{"controllers": {"site": "namespace"}, "election": "lock", "holder": "me", '
        '"shards": 8, "version": 1}'
    }


@pytest.mark.parametrize(
    ("annotations", "is_ours", "is_sharded"),
    [
        (LAYOUT.annotations("me"), True, True),
        (LAYOUT.annotations("the holder before"), False, False),
        (Layout("lock", 16, {"site": "namespace"}).annotations("me"), False, True),
        (Layout("lock", 8, {"site": "object"}).annotations("me"), False, True),
        (Layout("renamed", 8, {"site": "namespace"}).annotations("me"), False, True),
        (Layout("lock", 8, {"site": "namespace", "page": "object"}).annotations("me"), False, True),
        (Layout("lock", 8, {"page": "object"}).annotations("me"), False, False),
        ({"snapctl.io/shards": "{"}, False, False),
        ({"snapctl.io/shards": "{}"}, False, False),
        ({"snapctl.io/shards": "8"}, False, False),
        (None, False, False),
    ],
)
def test_whose_layout_a_lease_shows(annotations, is_ours, is_sharded):
    lease = {"metadata": {"annotations": annotations}, "spec": {"holderIdentity": "me"}}
    assert (LAYOUT.is_on(lease), LAYOUT.is_sharded_on(lease)) == (is_ours, is_sharded)


@pytest.mark.parametrize("seed", range(5))
def test_members_who_act_in_any_order_reach_an_even_spread_and_move_the_fewest_shards(seed):
    chance = random.Random(seed)
    for shards in range(2, 65):
        held = {0: shards}
        for _ in range(8):
            member = chance.randrange(shards)
            if held.pop(member, None) is None or not held:
                held[member] = 0
            even, odd = divmod(shards, len(held))
            fewest = sum(max(0, each - even) for each in held.values()) - min(odd, sum(n > even for n in held.values()))
            given_up = 0
            while off := [each for each in held if held[each] != fair_share(shards, held, each)]:
                member = chance.choice(off)
                if held[member] > fair_share(shards, held, member):
                    held[member] -= 1
                    given_up += 1
                elif sum(held.values()) < shards:
                    held[member] += 1
            assert (sum(held.values()), given_up) == (shards, fewest)
            assert max(held.values()) - min(held.values()) <= 1


@pytest.mark.parametrize(
    ("declare", "error", "text"),
    [
        (lambda: LeaderElection("lock", shards=1), ConfigError, "2 to 64 shards"),
        (lambda: LeaderElection("lock", shards=65), ConfigError, "2 to 64 shards"),
        (lambda: LeaderElection("lock", shards="8"), ConfigError, "2 to 64 shards"),
        (lambda: Controller(Note, Passes(), sharded=True), ValueError, '"namespace" or "object"'),
        (lambda: Controller(Note, Passes(), sharded="object", leader_only=False), ValueError, "leave leader_only="),
        (lambda: Watch(Note, sharded="object"), TypeError, "argument of the Controller"),
    ],
)
def test_bad_declarations_name_the_fix(declare, error, text):
    with pytest.raises(error, match=text):
        declare()
