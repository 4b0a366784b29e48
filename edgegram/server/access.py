"""Who may talk to the server.

Any web page can make a browser send requests to a loopback port, directly or by pointing its own
name at 127.0.0.1. The first carries a foreign `Origin`, the second a foreign `Host`.
"""

import hmac
import ipaddress
from collections.abc import Mapping
from dataclasses import dataclass
from urllib.parse import urlsplit

from edgegram.errors import UsageError
from edgegram.server.errors import ApiError

_OPEN_PATHS = ("/health", "/v1/health")


@dataclass(frozen=True)
class Access:
    host: str
    api_key: str | None

    def __post_init__(self) -> None:
        if self.api_key is not None and not (self.api_key.isascii() and self.api_key.strip()):
            raise UsageError("--api-key must be ASCII text, and not blank")
        if not (self.api_key or is_loopback(self.host)):
            raise UsageError(
                f"listening on {self.host!r} lets other machines in, so it needs --api-key",
                "set EDGEGRAM_API_KEY, which keeps the key out of the process list",
            )

    def check(self, path: str, headers: Mapping[str, str]) -> None:
        if is_loopback(self.host):
            if not _names_loopback(f"//{headers.get('host', '')}"):
                raise ApiError("the Host header must name this machine's loopback", status=403)
            if "origin" in headers and not _names_loopback(headers["origin"]):
                raise ApiError("requests from this Origin are not allowed", status=403)
        if self.api_key and path not in _OPEN_PATHS:
            scheme, _, key = headers.get("authorization", "").partition(" ")
            matches = hmac.compare_digest(key.strip().encode(), self.api_key.strip().encode())
            if not (matches and scheme.lower() == "bearer"):
                raise ApiError("a valid API key is required", status=401, code="invalid_api_key")


def is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host.lower() == "localhost"


def _names_loopback(url: str) -> bool:
    try:
        parts = urlsplit(url)
    except ValueError:
        return False
    return parts.username is None and is_loopback(parts.hostname or "")
