import os
import tempfile

import pytest
from structlog.testing import capture_logs

from snapctl.errors import ConfigError
from tests.snapctl.client.auth.files import SECRET, assert_discreet, b64, credentials_for, write
from tests.snapctl.client.auth.pki import issue

CA = issue("ca")
ANN, BOB = issue("ann", CA), issue("bob", CA)
LOCKED = issue("ann", CA, password=b"pw")


def inline(certificate, key):
    return {"client-certificate-data": b64(certificate), "client-key-data": b64(key)}


async def test_a_token_file_is_read_each_minute_and_after_a_rejection(tmp_path, clock):
    token = write(tmp_path / "token", "one\n")
    credentials = credentials_for(tmp_path, {"tokenFile": "token", "token": "loses"})
    first = await credentials.current()
    assert first.headers == (("Authorization", "Bearer one"),)
    clock.now += 61
    assert await credentials.current() is first
    token.write_bytes("two\r\n".encode("utf-16"))
    assert await credentials.current() is first
    clock.now += 61
    second = await credentials.current()
    assert second.headers == (("Authorization", "Bearer two"),)
    assert second.ssl is first.ssl
    write(token, SECRET)
    credentials.reject(first)
    assert await credentials.current() is second
    credentials.reject(second)
    assert (await credentials.current()).headers == (("Authorization", f"Bearer {SECRET}"),)
    assert SECRET not in repr(await credentials.current())


@pytest.mark.parametrize("damage", [os.remove, lambda path: write(path, ""), lambda path: write(path, f"{SECRET}\nx")])
async def test_a_damaged_token_file_leaves_the_last_token_in_use(tmp_path, clock, damage):
    token = write(tmp_path / "token", SECRET)
    credentials = credentials_for(tmp_path, {"tokenFile": "token"})
    first = await credentials.current()
    damage(token)
    clock.now += 61
    with capture_logs() as logs:
        assert await credentials.current() is first
    assert len(logs) == 1
    assert SECRET not in repr(logs)


async def test_a_rotated_certificate_or_authority_makes_a_new_tls_context(tmp_path, clock):
    for name, content in {"ca": CA.certificate, "crt": ANN.certificate, "key": ANN.key}.items():
        write(tmp_path / name, content)
    user = {"client-certificate": "crt", "client-key": "key"}
    credentials = credentials_for(tmp_path, user, {"certificate-authority": "ca"})
    contexts = [(await credentials.current()).ssl]
    for name, content in [
        ("key", ANN.key),
        ("crt", BOB.certificate),
        ("key", BOB.key),
        ("ca", BOB.certificate),
    ]:
        write(tmp_path / name, content)
        clock.now += 61
        contexts.append((await credentials.current()).ssl)
    # Nothing changed, then half a pair, then the whole pair, then the authority.
    assert [contexts.index(context) for context in contexts] == [0, 0, 0, 3, 4]


@pytest.mark.skipif(not hasattr(os, "memfd_create"), reason="needs memfd")
async def test_an_inline_key_never_touches_the_disk(tmp_path, monkeypatch):
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path / "missing"))
    assert (await credentials_for(tmp_path, inline(*ANN)).current()).ssl


async def test_without_memfd_no_copy_of_the_key_is_left(tmp_path, monkeypatch):
    scratch = tmp_path / "scratch"
    scratch.mkdir()
    monkeypatch.setattr(tempfile, "tempdir", str(scratch))
    monkeypatch.delattr(os, "memfd_create", raising=False)
    assert (await credentials_for(tmp_path, inline(*ANN)).current()).ssl
    assert list(scratch.iterdir()) == []


async def test_a_bundle_may_have_comments_and_windows_line_ends(tmp_path):
    bundle = f"# Főtanúsítvány\n{CA.certificate}{issue('other').certificate}".replace("\n", "\r\n")
    (tmp_path / "ca").write_bytes(bundle.encode("utf-16"))
    auth = await credentials_for(tmp_path, cluster={"certificate-authority": "ca"}).current()
    assert len(auth.ssl.get_ca_certs()) == 2


async def test_a_password_goes_over_tls_only(tmp_path):
    user = {"username": "ann", "password": "pw", "as": "bob"}
    secure = await credentials_for(tmp_path, user).current()
    assert secure.headers == (("Authorization", f"Basic {b64('ann:pw')}"), ("Impersonate-User", "bob"))
    plain = await credentials_for(tmp_path, user, {"server": "http://127.0.0.1:8001"}).current()
    assert (plain.headers, plain.ssl) == ((("Impersonate-User", "bob"),), None)


@pytest.mark.parametrize(
    ("user", "cluster", "message"),
    [
        ({"tokenFile": "gone"}, {}, "tokenFile of user 'ann' .*gone.*No such file"),
        ({"token": f"{SECRET}\nmore"}, {}, "user 'ann' .*line break"),
        ({}, {"certificate-authority-data": b64(SECRET)}, "cluster 'east' .*not a PEM certificate"),
        ({}, {"certificate-authority": "gone"}, "certificate-authority of cluster 'east'"),
        (inline(ANN.certificate, BOB.key), {}, "matching pair"),
        (inline(ANN.certificate, SECRET), {}, "not PEM"),
        (inline(*LOCKED), {}, "encrypted"),
        ({"client-certificate-data": b64(ANN.certificate), "client-key": f"-\n{SECRET}\n-"}, {}, "not shown"),
    ],
)
async def test_unusable_credentials_are_explained(tmp_path, user, cluster, message):
    with pytest.raises(ConfigError, match=message) as caught:
        await credentials_for(tmp_path, user, cluster).current()
    assert_discreet(caught.value)
