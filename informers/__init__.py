"""client-go's informers for asyncio: a local copy of some objects, kept current by list and watch."""

from informers.errors import ExpiredError, SyncError, UnreadableError, WatchInterruptedError
from informers.factory import SharedInformerFactory
from informers.informer import Informer
from informers.key import Key
from informers.lister import Lister
from informers.metrics import InformerCollector
from informers.selectors import Labels, Selector
from informers.source import Event, KindOf, Metadata, Page, Source, SourceProvider, Stored, Unreadable
from informers.subscription import Subscription

__all__ = [
    "Event",
    "ExpiredError",
    "Informer",
    "InformerCollector",
    "Key",
    "KindOf",
    "Labels",
    "Lister",
    "Metadata",
    "Page",
    "Selector",
    "SharedInformerFactory",
    "Source",
    "SourceProvider",
    "Stored",
    "Subscription",
    "SyncError",
    "Unreadable",
    "UnreadableError",
    "WatchInterruptedError",
]
