"""Stork's BackupLocation. The docstrings become the descriptions in the CRD."""

from collections.abc import Sequence

from snapctl import Column, Condition, Model, Resource, field
from snapctl_controllers.api.backups import STORK_VERSION


class Confidential(Model):
    """A model that may hold credentials, and therefore prints none of its fields."""

    def __repr__(self) -> str:
        return f"{type(self).__name__}(...)"

    def __rich_repr__(self) -> list[tuple[str, object]]:
        return []


class S3Config(Confidential):
    """Settings for Amazon S3, or for a server that speaks its protocol."""

    endpoint: str = ""
    """A host, perhaps with a port. By default Amazon's."""
    region: str = ""
    """By default us-east-1."""
    access_key_id: str = field(default="", name="accessKeyID")
    secret_access_key: str = ""
    disable_ssl: bool | None = field(default=None, name="disableSSL")
    storage_class: str = ""
    """Only STANDARD is supported."""
    sse: str = ""
    """Server-side encryption: AES256, aws:kms or aws:kms:dsse."""
    use_iam: bool | None = None
    """Use the controller's own credentials. Only in the admin namespace."""
    ca_cert: str = ""
    """The certificates of a private CA that signed the server's, as PEM."""


class AzureConfig(Confidential):
    """Azure Blob Storage. Only the account's name and key, and the environment, are supported."""

    storage_account_name: str = ""
    storage_account_key: str = ""
    environment: str = ""
    """AzurePublicCloud (the default), AzureChinaCloud or AzureUSGovernmentCloud."""
    tenant_id: str = field(default="", name="tenantID")
    subscription_id: str = field(default="", name="subscriptionID")
    client_id: str = field(default="", name="clientID")
    client_secret: str = ""
    resource_group_name: str = ""


class GoogleConfig(Confidential):
    """Settings for Google Cloud Storage."""

    project_id: str = field(default="", name="projectID")
    """The project in which a missing bucket is created."""
    account_key: str = ""
    """A service account's JSON key."""


class NfsConfig(Model):
    """Settings for an NFS share. Not supported: mount the share, and use the type filesystem."""

    server_addr: str = ""
    sub_path: str = ""
    mount_options: str = ""
    nfs_io_timeout_in_secs: str = field(default="", name="nfsIOTimeoutInSecs")


class Location(Confidential):
    """Where the backups' files are stored, and how to reach them."""

    type: str = ""
    """s3, google, azure or filesystem."""
    path: str = ""
    """The bucket, or bucket/prefix; or a folder under the controller's backup root."""
    secret_config: str = ""
    """A Secret in this namespace, whose values override those given here."""
    sync: bool | None = None
    """Import the backups that are found there."""
    encryption_v2_key: str = field(default="", name="encryptionV2Key")
    """A passphrase with which every file is encrypted."""
    encryption_key: str = ""
    """Obsolete, and refused."""
    repository_password: str = ""
    """Not supported."""
    s3_config: S3Config | None = field(default=None, name="s3Config")
    azure_config: AzureConfig | None = None
    google_config: GoogleConfig | None = None
    nfs_config: NfsConfig | None = None


class ClusterCredentials(Confidential):
    """Credentials for cloud disks. Not supported."""

    type: str = ""
    encryption_key: str = ""
    secret_config: str = ""
    sync: bool | None = None
    aws_cluster_config: S3Config | None = None
    azure_cluster_config: AzureConfig | None = None
    gcp_cluster_config: GoogleConfig | None = None


class LocationStatus(Model):
    """The result of the last check of the location."""

    conditions: Sequence[Condition] = ()
    """Ready says whether the store can be read, and if not, which setting to check."""


class BackupLocation(
    Resource,
    api_version=STORK_VERSION,
    plural="backuplocations",
    columns=[
        Column("Type", ".location.type"),
        Column("Path", ".location.path"),
        Column("Sync", ".location.sync"),
        Column("Ready", '.status.conditions[?(@.type=="Ready")].status'),
        Column("Message", '.status.conditions[?(@.type=="Ready")].message', wide=True),
    ],
):
    """A bucket or a folder that holds backups."""

    location: Location
    cluster: ClusterCredentials | None = None
    status: LocationStatus | None = None

    def __repr__(self) -> str:
        # kubectl copies inline keys into an annotation.
        return f"BackupLocation({self.metadata.namespace}/{self.metadata.name})"

    def __rich_repr__(self) -> list[tuple[str, object]]:
        return [("name", self.metadata.name)]
