"""Working out whether a claim fits into its namespace's ResourceQuotas."""

from collections.abc import Iterable, Mapping, Sequence

from snapctl import ApiError, ForbiddenError, untyped
from snapctl_controllers.api.storage import Claim
from snapctl_controllers.common.kinds import Manifest
from snapctl_controllers.drivers.restore_checks import requested_bytes

QUOTA = untyped("v1", "ResourceQuota")


def is_over_quota(error: ApiError) -> bool:
    """Whether a quota refused a write. That is a plain Forbidden, so only the API server's own words tell."""
    return isinstance(error, ForbiddenError) and "exceeded quota" in str(error)


def exceeded_limit(quotas: Iterable[Manifest], present: Sequence[Claim], new: Claim) -> str:
    """The limit that `new` would exceed beside the claims that are `present`, as text; "" if it fits.

    It counts the claims itself, since the usage in a quota's status lags behind deletions.
    """
    from kubernetes.utils.quantity import parse_quantity  # the package costs 25 MiB

    usages = [_usage(each) for each in (*present, new)]
    for quota in quotas:
        spec = quota.get("spec", {})
        for name, limit in spec.get("hard", {}).items() if "scopeSelector" not in spec else ():
            if name in usages[-1] and sum(each.get(name, 0) for each in usages) > parse_quantity(limit):  # type: ignore[no-untyped-call]
                return f"{name}={limit} of ResourceQuota {quota['metadata']['name']}"
    return ""


def _usage(claim: Claim) -> Mapping[str, int]:
    """What a claim counts for, by the name of each limit that applies to it."""
    plain = {"persistentvolumeclaims": 1, "requests.storage": requested_bytes(claim)}
    of_class = {f"{claim.class_name}.storageclass.storage.k8s.io/{name}": count for name, count in plain.items()}
    return {**plain, **of_class, "count/persistentvolumeclaims": 1}
