"""Writing the shell commands that fetch one file of a backup with plain restic. No key is ever put into one."""

import json
import shlex
from collections.abc import Collection, Sequence

from msgspec.structs import replace

from snapctl import ForbiddenError, Key, SnapctlError, printable
from snapctl_controllers.api.backups import STORK, ApplicationBackup
from snapctl_controllers.api.locations import AzureConfig, BackupLocation, GoogleConfig, S3Config
from snapctl_controllers.api.storage import Secret
from snapctl_controllers.archive.locations.opening import TENANTS_FOLDER, Settings, read_settings
from snapctl_controllers.archive.tenancy import Origin
from snapctl_controllers.commands.common.session import Session
from snapctl_controllers.common.names import is_namespace_name, is_object_name

_FILE = '"/volume/${FILE:?}"'
_ANY_CLAIM = Key("any", "any")


class ResticCommands:
    """The commands for the repositories of one location, and notes on what the user must set."""

    def __init__(self, settings: Settings, in_secret: Collection[str] | None, kubectl_flags: Sequence[str]) -> None:
        """`in_secret` has the names of the values in the location's Secret, and is None if that may not be read."""
        self._settings, self._in_secret, self._kubectl_flags = settings, in_secret, kubectl_flags
        self.notes = ["Set FILE to its path in the volume. restic prints the file, so redirect the output."]
        self.setup: list[str] = []
        # Only the repository's name and the plain settings are wanted, so nothing else need be valid.
        location = settings.location
        bare = replace(
            location,
            s3_config=replace(location.s3_config or S3Config(), ca_cert="", sse=""),
            google_config=replace(location.google_config or GoogleConfig(), account_key=""),
        )
        access = Settings(settings.key, bare, b"", trusted=True).for_restic(_ANY_CLAIM, None)
        self._root = "" if access.repository else '"${BACKUP_ROOT:?}"/'
        self.base = (access.repository or access.folder).removesuffix(str(_ANY_CLAIM))
        self.setup += [f"export {name}={shlex.quote(value)}" for name, value in access.environment.items() if value]
        self._add_credentials()
        self._flags = "--no-lock"
        if in_secret is None:
            self.notes.append("Export RESTIC_PASSWORD as the encryption key. Without one, add --insecure-no-password.")
        elif settings.passphrase:
            self.setup.append(f'export RESTIC_PASSWORD="$({self._reading("encryptionKey", "encryptionV2Key")})"')
        else:
            self.setup.append("unset RESTIC_PASSWORD")
            self._flags += " --insecure-no-password"

    @staticmethod
    async def of(backup: ApplicationBackup, session: Session, kubectl_flags: Sequence[str]) -> "ResticCommands | None":
        """Read the backup's location. If that gives no commands, warn and return None."""
        name = backup.spec.backup_location
        try:
            if not is_object_name(name):
                raise SnapctlError("the backup names no valid BackupLocation")
            location = await session.client.get(BackupLocation, name, session.namespace)
            commands = ResticCommands(*await _read(location, session), kubectl_flags)
            if any(printable(each) != each for each in (commands.base, *commands.setup)):
                raise SnapctlError(f"a setting of BackupLocation {name} cannot be printed")
        except SnapctlError as error:
            session.warn(f"no restic commands are shown: {error}")
            return None
        return commands

    def fetch(self, claim: Key, snapshot: str) -> str:
        """The command that prints a file of this restic snapshot, or "" if no claim can have that name."""
        if not (is_namespace_name(claim.namespace) and is_object_name(claim.name)):
            return ""
        return f"restic {self._flags} -r {self._root}{shlex.quote(self.base + str(claim))} dump {snapshot} {_FILE}"

    def fetch_by_tag(self, backup_path: str) -> str:
        """The command for a claim that the status does not list, or "" if no backup can have that path."""
        if Origin.parse(backup_path) is None:
            return ""
        repository = self._root + shlex.quote(self.base) + '"${NAMESPACE:?}/${PVC:?}"'
        return f"restic {self._flags} -r {repository} dump --tag backup={backup_path} latest {_FILE}"

    def _add_credentials(self) -> None:
        location = self._settings.location
        match location.type:
            case "s3":
                s3 = location.s3_config or S3Config()
                self._add("AWS_ACCESS_KEY_ID", "s3Config.accessKeyID", s3.access_key_id)
                self._add("AWS_SECRET_ACCESS_KEY", "s3Config.secretAccessKey", s3.secret_access_key)
                if s3.access_key_id.strip() and self._in_secret is not None:
                    self.setup.append("unset AWS_SESSION_TOKEN")  # that of other keys would be sent with these
                if s3.ca_cert and self._in_secret is None:
                    self.notes.append("Export RESTIC_CACERT as the name of a file that holds the location's caCert.")
                elif s3.ca_cert:
                    self._add("RESTIC_CACERT", "s3Config.caCert", s3.ca_cert, as_file=True)
            case "azure":
                key = (location.azure_config or AzureConfig()).storage_account_key
                self._add("AZURE_ACCOUNT_KEY", "azureConfig.storageAccountKey", key)
            case "google":
                key = (location.google_config or GoogleConfig()).account_key
                key = key if _is_service_account(key) else ""
                self._add("GOOGLE_APPLICATION_CREDENTIALS", "googleConfig.accountKey", key, as_file=True)
            case _:
                self.notes.append(
                    "Set BACKUP_ROOT to the controller's --backup-root, or for a location outside the admin namespace "
                    f"to {TENANTS_FOLDER}/{self._settings.key.namespace} in that."
                )

    def _add(self, variable: str, field: str, value: str, *, as_file: bool = False) -> None:
        """Add the command that reads a setting into a variable, or else a note that asks for it."""
        reading = self._reading(field.partition(".")[2], field)
        if not value.strip() or self._in_secret is None:
            self.notes.append(f"Export {variable}, for an account that may read the bucket.")
        elif as_file:
            self.setup += [f'export {variable}="$(mktemp)"', f'{reading} > "${variable}"']
            self.notes.append(f"Afterwards, delete the file that {variable} names.")
        else:
            self.setup.append(f'export {variable}="$({reading})"')

    def _reading(self, secret_key: str, field: str) -> str:
        """The kubectl command that prints a setting: from the Secret if that has it, and else from the location."""
        key = self._settings.key
        if secret_key in (self._in_secret or ()):
            source, template = ["secret", self._settings.location.secret_config], f".data.{secret_key} | base64decode"
        else:
            source, template = [f"backuplocations.{STORK}", key.name], f".location.{field}"
        output = "go-template={{" + template + "}}"
        return shlex.join(["kubectl", *self._kubectl_flags, "get", *source, "-n", key.namespace, "-o", output])


def _is_service_account(key: str) -> bool:
    """Whether a Google key is a service account's. Other types can have restic read a local file, and send it away."""
    try:
        parsed = json.loads(key.removeprefix("\ufeff"), object_pairs_hook=tuple)
    except (ValueError, RecursionError):
        return False
    # Go reads field names in any case, and takes the last of several.
    fields = parsed if isinstance(parsed, tuple) else ()
    return [value for name, value in fields if name.lower() == "type"] == ["service_account"]


async def _read(location: BackupLocation, session: Session) -> tuple[Settings, Collection[str] | None]:
    """The location's settings, and the names of those that its Secret holds. None if that may not be read."""
    name = location.location.secret_config
    try:
        settings = await read_settings(location, session.client, trusted=True)
        return settings, set((await session.client.get(Secret, name, session.namespace)).data) if name else set()
    except ForbiddenError:
        if not location.location.path.strip():
            raise
    session.warn(f"you may not read Secret {name}; if it sets the path or the endpoint, correct the restic commands")
    inline = replace(location, location=replace(location.location, secret_config=""))
    return await read_settings(inline, session.client, trusted=True), None
