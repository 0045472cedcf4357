"""PostgreSQL in a StatefulSet, with pgbench beside it making transfers between accounts all the time."""

import asyncio
import secrets
from pathlib import Path

import yaml

from tests.e2e.chart import STORAGE_CLASS

CLAIM = "data-db-0"
_MANIFESTS = Path(__file__).with_suffix(".yaml")
_BALANCED = """select count(distinct total) = 1 from (
    select sum(abalance) total from pgbench_accounts union all select sum(tbalance) from pgbench_tellers union all
    select sum(bbalance) from pgbench_branches union all select coalesce(sum(delta), 0) from pgbench_history) totals"""


class Postgres:
    def __init__(self, cluster, namespace=None, name="db"):
        self._cluster, self._node, self._name = cluster, cluster.control_plane, name
        self.namespace = namespace or cluster.namespace
        text = _MANIFESTS.read_text().replace("$NAME", name).replace("$CLASS", STORAGE_CLASS)
        self._workload, *self.rules = yaml.safe_load_all(text)

    async def deploy(self):
        """The server, and the Rules `freeze` and `thaw`. The claim data-NAME-0 is used if it exists."""
        self._node.apply(self._workload, *self.rules, namespace=self.namespace)
        await self.takes_writes()

    async def run(self, *command, check=True):
        arguments = ["exec", f"--namespace={self.namespace}", f"{self._name}-0", "--container=server", "--", *command]
        return (await asyncio.to_thread(self._node.kubectl, *arguments, check=check)).stdout.strip()

    async def sql(self, statement, check=True):
        return await self.run("psql", "--no-align", "--tuples-only", f"--command={statement}", check=check)

    async def transfers(self):
        return int(await self.sql("select count(*) from pgbench_history", check=False) or 0)

    async def takes_writes(self):
        """Wait until the server has committed more transfers than when it first answered."""
        before = await self._cluster.eventually(self.transfers, timeout=240)

        async def has_more():
            return await self.transfers() > before

        await self._cluster.eventually(has_more, timeout=60)

    async def add_mark(self):
        """Store a value that no other database has, and return it."""
        mark = secrets.token_hex(8)
        await self.sql(f"create table if not exists marks (mark text); insert into marks values ('{mark}')")
        return mark

    async def marks(self):
        return (await self.sql("select mark from marks")).split()

    async def was_frozen(self):
        """Whether its volume was copied between the two rules. A copy without them is often consistent by luck."""
        return "frozen" in (await self.run("ls", "/data")).split()

    async def is_consistent(self):
        """Every page's checksum holds, every index matches its table, and no transfer is half done."""
        await self.run("pg_amcheck", "--install-missing", "--heapallindexed")
        return await self.sql(_BALANCED) == "t"
