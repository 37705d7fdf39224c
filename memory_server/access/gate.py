"""From a request's address and headers to a caller."""

import hmac
import ipaddress
from collections.abc import Mapping
from dataclasses import replace
from urllib.parse import unquote, urlsplit

from memory_server.access.caller import LOOPBACK, OWNER, Caller
from memory_server.access.keys import Keys
from memory_server.access.rate import RateLimit
from memory_server.core.errors import Forbidden, Unauthorized
from memory_server.core.settings import Settings

_PROXY_HEADERS = (
    "forwarded",
    "x-forwarded-for",
    "x-forwarded-host",
    "x-forwarded-proto",
    "x-real-ip",
    "via",
)


def _address(text: str | None) -> ipaddress.IPv4Address | ipaddress.IPv6Address | None:
    try:
        return ipaddress.ip_address((text or "").removeprefix("::ffff:"))
    except ValueError:
        return None


def _is_loopback(name: str | None) -> bool:
    address = _address(name)
    return name == "localhost" or (address is not None and address.is_loopback)


def _host_name(headers: Mapping[str, str]) -> str | None:
    try:
        return urlsplit("//" + headers.get("host", "")).hostname
    except ValueError:
        return None


def presented_key(headers: Mapping[str, str]) -> str:
    scheme, _, token = headers.get("authorization", "").partition(" ")
    bearer = token if scheme.lower() == "bearer" else ""
    return (headers.get("x-api-key") or headers.get("x-claw-api-key") or bearer).strip()


def for_tenant(caller: Caller, tenant: str | None) -> Caller:
    """Move a caller to a tenant. Only admins and the owner may name one that is not theirs."""
    if not tenant or tenant == caller.tenant:
        return caller
    if caller.kind not in ("admin", "owner"):
        raise Forbidden("This key belongs to another tenant")
    return replace(caller, tenant=tenant)


def placed(caller: Caller, tenant: str | None, namespace: str | None) -> Caller:
    """Move a caller to a tenant and tie it to a namespace, as far as its key allows."""
    caller = for_tenant(caller, tenant)
    if not namespace:
        return caller
    if caller.namespace not in (None, namespace):
        raise Forbidden("This key is tied to another namespace")
    return replace(caller, namespace=namespace)


class Gate:
    def __init__(self, settings: Settings, keys: Keys, owner_token: str) -> None:
        self._auth = settings.auth
        self._names = {"localhost", settings.server_host, *map(str.lower, settings.allowed_hosts)}
        self._keys = keys
        self._rate = RateLimit(settings.requests_per_minute)
        self._owner_token = owner_token.encode()

    def check_site(self, headers: Mapping[str, str]) -> None:
        """Keep other sites' pages out, also when their DNS name is rebound to this machine."""
        name = _host_name(headers)
        if name not in self._names and _address(name) is None:
            raise Forbidden("Unknown Host header; add the name to MEMORY_ALLOWED_HOSTS")
        origin = headers.get("origin")
        if origin is not None and origin.partition("://")[2] != headers["host"]:
            raise Forbidden("Requests from other web pages are refused")

    def admit(self, headers: Mapping[str, str], peer: str | None) -> Caller:
        caller = self._identify(headers, peer)
        self.count_request(caller)
        tenant = unquote(headers.get("x-memdock-tenant", ""))
        return placed(caller, tenant, unquote(headers.get("x-memdock-namespace", "")))

    def count_request(self, caller: Caller) -> None:
        if caller.key_id:
            self._rate.count(caller.key_id)

    def _identify(self, headers: Mapping[str, str], peer: str | None) -> Caller:
        key = presented_key(headers)
        if key:
            if hmac.compare_digest(key.encode(), self._owner_token):
                return OWNER
            if caller := self._keys.caller(key):
                return caller
        direct = (
            _is_loopback(peer)
            and _is_loopback(_host_name(headers))
            and not any(name in headers for name in _PROXY_HEADERS)
        )
        keyless = self._auth == "local" and not key
        if direct and self._auth != "required" and (keyless or not self._keys.any_made()):
            return LOOPBACK
        if key:
            raise Unauthorized("This key is unknown or revoked")
        raise Unauthorized("This request needs a key; make one with `memdock keys create`")
