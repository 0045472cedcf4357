"""Files in a folder and in a real S3 server."""

import asyncio
import hashlib
import os
import tracemalloc

import pytest
from cryptography.hazmat.primitives.ciphers.aead import AESGCM

from snapctl_controllers.archive.locations import (
    DamagedFileError,
    LocationError,
    MissingFileError,
    StoreUnavailableError,
)
from snapctl_controllers.archive.locations import bucket as bucket_module
from tests.snapctl_controllers.archive.locations.files import chunks, content, paths

MIB = 2**20
FOLDER = {"type": "filesystem", "path": "backups"}


@pytest.fixture
def in_s3(s3, cluster):
    return {"type": "s3", "path": cluster.namespace, "s3Config": s3.config()}


@pytest.fixture(params=["filesystem", "s3"])
def place(request):
    return FOLDER if request.param == "filesystem" else request.getfixturevalue("in_s3")


async def test_files_are_written_listed_read_and_deleted(opened, place):
    bucket = await opened(place)
    assert await paths(bucket) == []
    await bucket.delete("a")
    with pytest.raises(MissingFileError):
        await content(bucket, "a/b/one")

    files = {"a/b/one": b"1", "a/b/deep/empty": b"", "a/bc/two": b"2", "a/é ?#%41+&/three": b"3"}
    await bucket.write("a/b/one", chunks(b"replaced"))
    for path, data in files.items():
        await bucket.write(path, chunks(data))
    assert {path: await content(bucket, path) for path in await paths(bucket)} == files
    assert await paths(bucket, "a/b") == await paths(bucket, "a/b/") == ["a/b/deep/empty", "a/b/one"]

    with pytest.raises(TimeoutError, match="of the source"):
        await bucket.write("a/bc/two", chunks(bytes(2 * MIB), TimeoutError("of the source")))
    assert await content(bucket, "a/bc/two") == b"2"

    await bucket.delete("a/b")
    assert await paths(bucket, "a") == ["a/bc/two", "a/é ?#%41+&/three"]
    with pytest.raises(MissingFileError):
        await content(bucket, "a/b/one")

    for path in ("", "/", "/a", "..", "a/../../b", "a//b", "./a", "a\\b", "a\0", "x" * 256):
        for call in (bucket.write(path, chunks(b"")), content(bucket, path), bucket.delete(path)):
            with pytest.raises(LocationError, match="not a plain relative path"):
                await call
    with pytest.raises(LocationError, match="not a plain relative path"):
        await paths(bucket, "../")


async def test_encryption_is_storks_and_nothing_else_is_accepted(opened):
    raw, keyed = await opened(FOLDER), await opened(FOLDER | {"encryptionV2Key": "sésame"})
    cipher = AESGCM(hashlib.sha256("sésame".encode()).digest())
    for data in (b"", b"[]", os.urandom(2 * MIB + 5)):
        await keyed.write("ours", chunks(data[:1], data[1:]))
        stored = await content(raw, "ours")
        assert cipher.decrypt(stored[:12], stored[12:], None) == data
        await raw.write("storks", chunks(bytes(12), cipher.encrypt(bytes(12), data, None)))
        assert await content(keyed, "storks") == data
    await keyed.write("again", chunks(data))
    assert (await content(raw, "again"))[:12] != stored[:12]

    for bad in (b"", b"[]", b'{"plain": "text, and long enough"}', stored[:-1], stored[:20] + b"x" + stored[20:]):
        await raw.write("bad", chunks(bad))
        with pytest.raises(DamagedFileError):
            await content(keyed, "bad")
    with pytest.raises(DamagedFileError, match="check the key"):
        await content(await opened(FOLDER | {"encryptionV2Key": "other"}), "ours")


async def test_a_large_file_is_never_held_in_memory(opened, place):
    bucket, block = await opened(place | {"encryptionV2Key": "key"}), os.urandom(MIB)
    tracemalloc.start()
    try:
        await bucket.write("large", chunks(*[block] * 40))
        async with bucket.read("large") as file:
            assert [each == block for each in iter(lambda: file.read(MIB), b"")] == [True] * 40
        assert tracemalloc.get_traced_memory()[1] < 20 * MIB
    finally:
        tracemalloc.stop()


async def test_what_could_not_be_read_back_is_not_written(opened, monkeypatch):
    bucket = await opened(FOLDER)
    await bucket.write("large", chunks(bytes(MIB + 1)))
    monkeypatch.setattr(bucket_module, "MAX_FILE_BYTES", MIB)
    with pytest.raises(DamagedFileError, match="limit of 1 MiB"):
        await content(bucket, "large")
    with pytest.raises(LocationError, match="limit of 1 MiB"):
        await (await opened(FOLDER | {"encryptionV2Key": "key"})).write("other", chunks(bytes(MIB - 20)))
    assert await paths(bucket) == ["large"]


async def test_an_outage_mid_upload_leaves_the_old_file(opened, s3, in_s3):
    async with s3.gate() as gate:
        bucket = await opened(in_s3 | {"s3Config": s3.config(endpoint=gate.endpoint)})
        await bucket.write("a/file", chunks(b"old"))
        gate.cut_after(7 * MIB)
        with pytest.raises(StoreUnavailableError):
            await bucket.write("a/file", chunks(bytes(12 * MIB)))
        for call in (content(bucket, "a/file"), paths(bucket), bucket.delete("a")):
            with pytest.raises(StoreUnavailableError):
                await call
        gate.heal()
        assert await content(bucket, "a/file") == b"old"


async def test_a_silent_store_meets_the_deadline(opened, s3, in_s3, monkeypatch):
    monkeypatch.setattr(bucket_module, "DEADLINE_SECONDS", 0.2)
    writers = []
    async with await asyncio.start_server(lambda _, writer: writers.append(writer), "127.0.0.1", 0) as silent:
        endpoint = f"127.0.0.1:{silent.sockets[0].getsockname()[1]}"
        bucket = await opened(in_s3 | {"s3Config": s3.config(endpoint=endpoint)})
        for call in (bucket.write("a", chunks(b"")), content(bucket, "a"), paths(bucket), bucket.delete("a")):
            with pytest.raises(StoreUnavailableError, match="took over"):
                await call
        for writer in writers:
            writer.close()


async def test_a_wrong_secret_key_is_no_outage(opened, s3, in_s3):
    bucket = await opened(in_s3 | {"s3Config": s3.config(secretAccessKey="wrong")})
    for call in (bucket.write("a", chunks(b"")), content(bucket, "a"), paths(bucket), bucket.delete("a")):
        with pytest.raises(LocationError, match="check the credentials"):
            await call


async def test_the_secret_overrides_inline_values(opened, s3, in_s3, cloud):
    inline = {"endpoint": cloud.url, "accessKeyID": "no", "secretAccessKey": "no"}
    secret = s3.config(disableSSL="true") | {"path": in_s3["path"], "encryptionKey": "key"}
    location = {"type": "s3", "path": "other", "encryptionV2Key": "no", "s3Config": inline}
    bucket = await opened(location, secret={key: f"{value}\n" for key, value in secret.items()})
    await bucket.write("file", chunks(b"data"))
    assert await content(await opened(in_s3 | {"encryptionV2Key": "key"}), "file") == b"data"


async def test_a_tenant_has_its_own_folder_which_the_admin_can_reach(opened, cluster):
    await (await opened({"type": "filesystem", "path": cluster.namespace}, trusted=True)).write("admins", chunks(b""))
    await (await opened({"type": "filesystem", "path": "./backups/"})).write("file", chunks(b"data"))
    assert await paths(await opened({"type": "filesystem", "path": "."})) == ["backups/file"]
    admin = await opened({"type": "filesystem", "path": f"tenants/{cluster.namespace}/backups"}, trusted=True)
    assert await content(admin, "file") == b"data"


async def test_no_link_is_followed(opened, cluster, tmp_path):
    bucket = await opened(FOLDER)
    await bucket.write("mine", chunks(b""))
    outside, home = tmp_path / "outside", tmp_path / "root/tenants" / cluster.namespace / "backups"
    (outside / "inner").mkdir(parents=True)
    (outside / "file").write_text("private")
    (home / "folder").symlink_to(outside)
    (home / "file").symlink_to(outside / "file")
    os.mkfifo(home / "pipe")
    assert await paths(bucket) == ["mine"]
    linked = await opened({"type": "filesystem", "path": "backups/folder"})
    for call in (
        content(bucket, "file"),
        content(bucket, "pipe"),
        content(linked, "file"),
        paths(linked),
        bucket.write("folder/new", chunks(b"")),
        bucket.delete("folder"),
        bucket.delete("folder/inner"),
    ):
        with pytest.raises(LocationError):
            await call
    await bucket.write("file", chunks(b"new"))
    await (await opened({"type": "filesystem"})).delete("backups")
    assert sorted(os.listdir(outside)) == ["file", "inner"]
    assert (outside / "file").read_text() == "private"


async def test_a_missing_root_is_an_outage_and_not_an_empty_bucket(opened, tmp_path):
    bucket = await opened(FOLDER, root=tmp_path / "unmounted")
    for call in (bucket.write("a", chunks(b"")), content(bucket, "a"), paths(bucket), bucket.delete("a")):
        with pytest.raises(StoreUnavailableError, match="--backup-root"):
            await call
