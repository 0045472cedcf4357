"""What is refused, and whose credentials are sent. Google and Azure are a loopback server that only records."""

import base64
import json
import sys
import traceback

import pytest
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import padding, rsa
from rich.pretty import pretty_repr

from snapctl_controllers.api.locations import S3Config
from snapctl_controllers.archive.locations import LocationError, StoreUnavailableError
from snapctl_controllers.archive.locations.endpoints import s3_endpoint
from tests.snapctl_controllers.archive.locations.files import chunks

HIDDEN = "aGlkZGVuLXZhbHVl"
RSA_KEY = rsa.generate_private_key(65537, 2048)


def account_key(**changes):
    pem = RSA_KEY.private_bytes(
        serialization.Encoding.PEM, serialization.PrivateFormat.PKCS8, serialization.NoEncryption()
    )
    key = {"type": "service_account", "client_email": "tenant", "private_key_id": "1", "private_key": pem.decode()}
    return json.dumps(key | changes)


def location(type, **config):
    return {"type": type, "path": "bucket", f"{type}Config": config}


@pytest.fixture
def in_s3(cloud):
    keys = {"accessKeyID": "tenant", "secretAccessKey": HIDDEN}
    return lambda **changes: location("s3", **{"endpoint": cloud.url, **keys, **changes})


@pytest.fixture
def own_credentials(monkeypatch, decoy, cloud, tmp_path):
    """The controller's own, by every route."""
    (token := tmp_path / "token").write_text("DECOY")
    (key := tmp_path / "key.json").write_text(account_key(client_email="DECOY", gcs_base_url=decoy.url))
    variables = {
        "DECOY": "AWS_ACCESS_KEY_ID AWS_SECRET_ACCESS_KEY AWS_SESSION_TOKEN AWS_ROLE_ARN GOOGLE_BEARER_TOKEN "
        "AZURE_STORAGE_TOKEN AZURE_CLIENT_ID AZURE_CLIENT_SECRET AZURE_TENANT_ID AZURE_STORAGE_ACCOUNT_NAME",
        "sig=DECOY": "AZURE_STORAGE_SAS_KEY",
        "DECOYKEY": "AZURE_STORAGE_ACCOUNT_KEY",
        str(token): "AWS_WEB_IDENTITY_TOKEN_FILE AWS_CONTAINER_AUTHORIZATION_TOKEN_FILE AZURE_FEDERATED_TOKEN_FILE",
        str(key): "GOOGLE_APPLICATION_CREDENTIALS GOOGLE_SERVICE_ACCOUNT",
        decoy.url: "AWS_ENDPOINT_URL AWS_ENDPOINT_URL_S3 AWS_ENDPOINT_URL_STS AWS_CONTAINER_CREDENTIALS_FULL_URI "
        "GOOGLE_BASE_URL AZURE_STORAGE_ENDPOINT AZURE_AUTHORITY_HOST",
    }
    for value, names in variables.items():
        for name in names.split():
            monkeypatch.setenv(name, value)


async def test_what_cannot_be_used_is_refused_by_name(opened, in_s3, decoy, cloud, own_credentials, tmp_path):
    folder = {"type": "filesystem", "path": "a"}
    federated = {"type": "external_account", "token_url": decoy.url, "credential_source": {"file": f"{tmp_path}/token"}}
    for words, place, options in [
        ("nfs is not supported", {"type": "nfs", "nfsConfig": {"serverAddr": "127.0.0.1"}}, {}),
        ("location.type", {"path": "a"}, {}),
        ("encryptionKey is obsolete", folder | {"encryptionKey": HIDDEN}, {}),
        ("location.repositoryPassword", folder | {"repositoryPassword": HIDDEN}, {}),
        ("location.s3Config.region", folder | {"s3Config": {"region": "a"}}, {}),
        ("cluster.type", folder, {"cluster": {"type": "aws"}}),
        ("azureConfig.clientSecret", location("azure"), {"secret": {"clientSecret": HIDDEN}}),
        ("--backup-root", folder, {"root": None}),
        ("location.path", folder | {"path": "../other"}, {}),
        ("location.path", folder, {"secret": {"path": str(tmp_path)}, "trusted": True}),
        ("location.path", in_s3() | {"path": "a/../b"}, {}),
        ("Secret absent does not exist", folder | {"secretConfig": "absent"}, {}),
        ("secretConfig", folder | {"secretConfig": "../../kube-system/secrets/a"}, {}),
        ("call it encryptionKey", folder, {"secret": {"encryptionV2Key": HIDDEN}}),
        ("would cancel", folder | {"encryptionV2Key": HIDDEN}, {"secret": {"encryptionKey": "\n"}}),
        ("disableSSL", in_s3(), {"secret": {"disableSSL": HIDDEN}}),
        ("not UTF-8", in_s3(), {"secret": {"secretAccessKey": HIDDEN.encode("utf-16")}}),
        ("storageClass", in_s3(storageClass="GLACIER"), {}),
        ("sse", in_s3(sse="sse-c"), {}),
        ("region", in_s3(region="a/b"), {}),
        ("endpoint", in_s3(endpoint=f"{decoy.url}/path?"), {}),
        ("endpoint", in_s3(endpoint=f"user:{HIDDEN}@127.0.0.1"), {}),
        ("endpoint", in_s3(endpoint="127.0.0.1:99999"), {}),
        ("accessKeyID", in_s3(accessKeyID="a\nb"), {}),
        ("accessKeyID", in_s3(accessKeyID="", secretAccessKey=""), {"secret": {"useIam": "true"}}),
        ("admin namespace", in_s3(useIam=True), {}),
        ("admin namespace", location("google"), {}),
        ("admin namespace", location("azure", storageAccountName="tenant"), {}),
        ("service_account", location("google", accountKey=account_key(**federated)), {}),
        ("service_account", location("google", accountKey=f"{tmp_path}/key.json"), {}),
        ("service_account", location("google", accountKey=account_key(private_key=HIDDEN)), {}),
        ("storageAccountName", location("azure", storageAccountName="127.0.0.1/", storageAccountKey=HIDDEN), {}),
        ("base64", location("azure", storageAccountName="tenant", storageAccountKey=f"{HIDDEN}!"), {}),
    ]:
        with pytest.raises(LocationError, match=words) as refusal:
            await opened(place, **options)
        assert opened.last.metadata.name in str(refusal.value)
        assert HIDDEN not in "".join(traceback.format_exception(refusal.value))
    assert decoy.requests == cloud.requests == []


async def test_a_tenant_sends_only_its_own_credentials(opened, in_s3, cloud, decoy, own_credentials):
    astray = {"token_uri": decoy.url, "gcs_base_url": decoy.url, "disable_oauth": True}
    for place in (
        in_s3(sse="AES256"),
        location("azure", storageAccountName="tenant", storageAccountKey=HIDDEN),
        location("google", accountKey=account_key(**astray)),
    ):
        await (await opened(place)).write("file", chunks(b"data"))
    assert decoy.requests == []
    assert "DECOY" not in str([(request.path_qs, request.raw_headers) for request in cloud.requests])
    s3, azure, google = (request.headers for request in cloud.requests)
    assert "Credential=tenant/" in s3["Authorization"]
    assert s3["x-amz-server-side-encryption"] == "AES256"
    assert azure["Authorization"].startswith("SharedKey tenant:")
    message, _, signature = google["Authorization"].removeprefix("Bearer ").rpartition(".")
    RSA_KEY.public_key().verify(
        base64.urlsafe_b64decode(f"{signature}=="), message.encode(), padding.PKCS1v15(), hashes.SHA256()
    )
    assert json.loads(base64.urlsafe_b64decode(f"{message.split('.')[1]}=="))["iss"] == "tenant"


async def test_the_admin_may_use_the_controllers_credentials(opened, cloud, own_credentials):
    bucket = await opened(location("s3", endpoint=cloud.url, useIam=True), trusted=True)
    await bucket.write("file", chunks(b""))
    assert "Credential=DECOY/" in cloud.requests[0].headers["Authorization"]


async def test_the_controllers_encryption_keys_are_not_sent_for_a_tenant(opened, in_s3, monkeypatch):
    azure = location("azure", storageAccountName="tenant", storageAccountKey=HIDDEN)
    for variable, place in (("AWS_SSE_CUSTOMER_KEY_BASE64", in_s3()), ("AZURE_STORAGE_ENCRYPTION_KEY", azure)):
        monkeypatch.setenv(variable, HIDDEN)
        with pytest.raises(LocationError, match=variable):
            await opened(place)


async def test_a_missing_bucket_is_created(opened, in_s3, cloud):
    for place, creation in (
        (in_s3(region="eu-west-1"), ("PUT", "/bucket/")),
        (location("google", accountKey=account_key(), projectID="project"), ("POST", "/storage/v1/b")),
    ):
        cloud.requests, cloud.statuses = [], [404]
        await (await opened(place)).write("file", chunks(b"data"))
        upload = ("PUT", "/bucket/file")
        assert [(request.method, request.path) for request in cloud.requests] == [upload, creation, upload]
        assert await cloud.requests[2].read() == b"data"


async def test_neither_keys_nor_a_servers_words_are_shown(opened, in_s3, cloud):
    bucket = await opened(in_s3() | {"encryptionV2Key": HIDDEN})
    for statuses, kind in (([403], LocationError), ([400], LocationError), ([503] * 3, StoreUnavailableError)):
        cloud.statuses = list(statuses)
        with pytest.raises(kind, match=str(statuses[0])) as failure:
            await bucket.write("file", chunks(b""))
        assert cloud.body not in "".join(traceback.format_exception(failure.value))
    shown = [bucket, opened.last, opened.last.location, opened.last.location.s3_config]
    assert HIDDEN not in repr(shown) + pretty_repr(shown)


async def test_only_object_stores_need_obstore(opened, in_s3, monkeypatch):
    monkeypatch.delitem(sys.modules, "snapctl_controllers.archive.locations.clouds")
    monkeypatch.setitem(sys.modules, "obstore", None)
    await (await opened({"type": "filesystem"})).write("file", chunks(b""))
    with pytest.raises(LocationError, match=r"pip install obstore$"):
        await opened(in_s3())


@pytest.mark.parametrize(
    ("endpoint", "plain", "url"),
    [
        ("", False, "https://s3.eu-west-1.amazonaws.com"),
        ("s3.amazonaws.com", False, "https://s3.eu-west-1.amazonaws.com"),
        ("minio.storage:9000", True, "http://minio.storage:9000"),
        (" HTTPS://Minio.example/ ", True, "https://minio.example"),
        ("[::1]:9000", False, "https://[::1]:9000"),
    ],
)
def test_endpoints_as_people_type_them(endpoint, plain, url):
    assert s3_endpoint(S3Config(endpoint=endpoint, disable_ssl=plain), "eu-west-1") == url
