import asyncio
import json
import time

import pytest
import yaml
from structlog.testing import capture_logs

from snapctl.client.auth.credentials import Credentials
from snapctl.client.auth.kubeconfig import load_config
from snapctl.errors import ConfigError
from tests.snapctl.client.auth.files import SECRET, assert_discreet, b64, credentials_for, document, write
from tests.snapctl.client.auth.pki import issue
from tests.snapctl.client.auth.servers import Issuer, server_context

CA = issue("ca")


def jwt(seconds):
    return f"e30.{b64(json.dumps({'exp': int(time.time()) + seconds})).rstrip('=')}.{SECRET}"


EXPIRED, VALID, FRESH = jwt(-60), jwt(36000), jwt(72000)


@pytest.fixture
async def issuer(tmp_path):
    async with Issuer(server_context(tmp_path, issue("idp", CA, serves=True)), FRESH, SECRET) as issuer:
        yield issuer


async def token(credentials):
    return dict((await credentials.current()).headers)["Authorization"].removeprefix("Bearer ")


@pytest.mark.parametrize("dump", [yaml.safe_dump, json.dumps])
@pytest.mark.parametrize("wants_form", [False, True])
async def test_an_expired_token_is_renewed_once_and_saved_in_place(tmp_path, issuer, dump, wants_form):
    issuer.wants_form = wants_form
    real = write(tmp_path / "real", "# mine\n" + dump(document(issuer.user(CA, **{"id-token": EXPIRED}))))
    real.chmod(0o640)
    (tmp_path / "link").symlink_to(real)
    credentials = Credentials(load_config(tmp_path / "link"))
    assert set(await asyncio.gather(*(token(credentials) for _ in range(50)))) == {FRESH}
    assert issuer.grants == 1
    assert yaml.safe_load(real.read_text()) == document(issuer.user(CA, **{"id-token": FRESH}))
    assert real.read_text().startswith("# mine\n")
    assert real.stat().st_mode & 0o777 == 0o640
    assert sorted(path.name for path in tmp_path.iterdir()) == ["link", "real", "server.pem"]


async def test_a_valid_token_is_used_until_it_is_refused(tmp_path, issuer):
    credentials = credentials_for(tmp_path, issuer.user(CA, **{"id-token": VALID}))
    assert (await token(credentials), issuer.grants) == (VALID, 0)
    credentials.reject(await credentials.current())
    assert (await token(credentials), issuer.grants) == (FRESH, 1)


async def test_a_login_made_meanwhile_is_picked_up(tmp_path, issuer):
    credentials = credentials_for(tmp_path, issuer.user(CA, **{"id-token": VALID}))
    refused = await credentials.current()
    write(tmp_path / "config", document(issuer.user(CA, **{"id-token": FRESH})))
    credentials.reject(refused)
    assert (await token(credentials), issuer.grants) == (FRESH, 0)


async def test_tokens_that_cannot_be_saved_are_kept_in_memory(tmp_path, issuer):
    credentials = credentials_for(tmp_path, issuer.user(CA))
    lock = write(tmp_path / "config.lock", "")
    with capture_logs() as logs:
        credentials.reject(await credentials.current())
        assert (await token(credentials), issuer.grants) == (FRESH, 2)
    assert lock.exists()
    assert "not saved" in logs[0]["event"]
    assert SECRET not in repr(logs)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"refresh-token": f"spent-{SECRET}"}, r"HTTP 400\); log in again"),
        ({"refresh-token": None, "id-token": EXPIRED}, "no refresh-token; log in again"),
        ({"idp-certificate-authority-data": None}, "set idp-certificate-authority"),
    ],
)
async def test_a_failed_renewal_is_explained(tmp_path, issuer, settings, message):
    with pytest.raises(ConfigError, match=f"user 'ann' .*{message}") as caught:
        await credentials_for(tmp_path, issuer.user(CA, **settings)).current()
    assert_discreet(caught.value)
    assert issuer.grants == 0


async def test_an_intermediate_authority_is_enough_to_trust(tmp_path):
    intermediate = issue("intermediate", CA, ca=True)
    context = server_context(tmp_path, issue("idp", intermediate, serves=True))
    async with Issuer(context, FRESH, SECRET) as issuer:
        assert await token(credentials_for(tmp_path, issuer.user(intermediate))) == FRESH
