"""Explaining a failed request to a cloud store, by the setting that is most likely wrong.

obstore has neither a class nor a field for most failures, so they are told apart by its words. A tenant chooses the
server, so no message repeats what the server says.
"""

import re
from dataclasses import dataclass

from obstore.exceptions import PermissionDeniedError, UnauthenticatedError

from snapctl import SnapctlError
from snapctl_controllers.archive.locations.errors import LocationError, StoreUnavailableError

_S3_FIXES = {
    "InvalidAccessKeyId": "check the credentials: it does not know s3Config.accessKeyID",
    "SignatureDoesNotMatch": "check the credentials: s3Config.secretAccessKey does not go with accessKeyID",
    "AuthorizationHeaderMalformed": "check s3Config.region",
    "InvalidBucketName": "check location.path",
    "RequestTimeTooSkewed": "its clock and the controller's differ, so set them",
}


class NotFoundError(LocationError):
    """The server answered 404: the bucket or the file does not exist."""


class BadRequestError(LocationError):
    """The server answered 400 with an S3 error, which may be for want of a checksum. Servers word that differently."""


@dataclass(frozen=True)
class StoreFailures:
    """Builds the exceptions of one location."""

    name: str
    credentials: str
    """The settings that hold its credentials."""
    s3_url: str = ""
    """Its endpoint, if it is an S3 location."""

    def of_exception(self, action: str, error: Exception) -> SnapctlError:
        """Our exception for one of obstore's or aiohttp's."""
        text = str(error)
        if isinstance(error, FileNotFoundError):
            return self.of_status(action, 404)
        if found := re.search(r"non-2xx status code: (\d{3})", text):
            status, answer = int(found[1]), text[found.end() :].partition("Debug source:")[0]
            code = re.search(r"<Code>(\w+)</Code>", answer)
            failure = self.of_status(action, status, code[1] if code else "")
            if status == 400 and (code or re.search(r"md5|checksum|object.?lock", answer, re.IGNORECASE)):
                return BadRequestError(str(failure))
            return failure
        if "redirect without LOCATION" in text:
            return self.of_status(action, 301)
        if isinstance(error, PermissionDeniedError | UnauthenticatedError):
            return self.of_status(action, 403)
        return self._of_no_answer(f"{self.name}: cannot {action}", text)

    def of_status(self, action: str, status: int, s3_code: str = "") -> SnapctlError:
        """Our exception for an HTTP status."""
        failure = f"{self.name}: cannot {action}"
        if status >= 500 or status in (408, 429):
            return StoreUnavailableError(f"{failure}: the store is failing (HTTP {status})")
        if status == 404:
            return NotFoundError(f"{failure}: the bucket does not exist; create it, or correct location.path")
        if self.s3_url and s3_code in _S3_FIXES:
            fix = _S3_FIXES[s3_code]
        elif status in (401, 403):
            fix = f"check the credentials ({self.credentials}) and their rights"
        elif self.s3_url:
            fix = f"check s3Config.endpoint, s3Config.region and location.path{self._if_tls_is_expected()}"
        else:
            fix = "check location.path"
        return LocationError(f"{failure}: the store refused (HTTP {status}); {fix}")

    def _of_no_answer(self, failure: str, text: str) -> SnapctlError:
        if not self.s3_url:
            return StoreUnavailableError(f"{failure}: no usable answer; check the network, and {self.credentials}")
        if "InvalidContentType" in text:
            return LocationError(
                f"{failure}: the server does not speak TLS; "
                "for plain HTTP, set s3Config.disableSSL and give s3Config.endpoint without https://"
            )
        # A certificate is retried: a proxy that restarts may show the wrong one for a moment.
        if "NotValidForName" in text:
            problem = "the server's certificate is for another name; write that name in s3Config.endpoint"
        elif re.search(r"InvalidCertificate\(\s*(Expired|NotValidYet)", text):
            problem = "the server's certificate has expired, or is not valid yet; renew it"
        elif "InvalidCertificate" in text:
            problem = "the server's certificate is not trusted; put the CA that signed it in s3Config.caCert"
        else:
            problem = f"no usable answer; check s3Config.endpoint and the network{self._if_tls_is_expected()}"
        return StoreUnavailableError(f"{failure}: {problem}")

    def _if_tls_is_expected(self) -> str:
        return ", and remove s3Config.disableSSL if the server uses TLS" if self.s3_url.startswith("http:") else ""
