"""Writing to the etcd of a test's control plane, for objects that must keep their UIDs."""

from base64 import b64encode

import aiohttp


async def put(plane, values):
    """Store all at once, so that the garbage collector never meets a child before its owner."""
    pairs = [[b64encode(text.encode()).decode() for text in pair] for pair in values.items()]
    body = {"success": [{"requestPut": {"key": key, "value": value}} for key, value in pairs]}
    async with aiohttp.request("POST", f"http://127.0.0.1:{plane._etcd_port}/v3/kv/txn", json=body) as answer:
        assert answer.status == 200, await answer.text()
