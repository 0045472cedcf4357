"""Reading the Warning events of an object."""

from datetime import UTC, datetime

from snapctl import Resource
from snapctl_controllers.commands.common.session import Session


class Event(Resource, api_version="v1"):
    """An Event, with the fields that the commands print."""

    reason: str = ""
    message: str = ""
    last_timestamp: datetime | None = None

    @property
    def time(self) -> datetime:
        return self.last_timestamp or self.metadata.creation_timestamp or datetime.now(UTC)


async def warnings_about(obj: Resource, session: Session) -> list[Event]:
    """The object's Warning events, oldest first."""
    fields = f"involvedObject.uid={obj.metadata.uid},type=Warning"
    return sorted(await session.list(Event, obj.metadata.namespace, fields) or (), key=lambda event: event.time)
