"""API keys. They are long and random, so a fast hash is enough to store them."""

import hashlib
import secrets
import time
import uuid
from dataclasses import replace
from typing import Any

from sqlalchemy import bindparam, insert, or_, select, update

from memory_server.access.audit import audit
from memory_server.access.caller import OWNER, Caller, KeyKind
from memory_server.core.errors import BadRequest, NotFound
from memory_server.core.records import iso_time
from memory_server.ledger import Database
from memory_server.ledger.tables.access import api_keys

PREFIX_CHARS = 12

_VALID = select(*api_keys.c["kind", "tenant", "agent_id", "namespace", "id"]).where(
    api_keys.c.revoked_at.is_(None)
)
_LOOKUPS = {name: _VALID.where(api_keys.c[name] == bindparam("value")) for name in ("digest", "id")}
_ANY = select(api_keys.c.id).limit(1)


def digest(key: str) -> str:
    return hashlib.sha256(key.encode()).hexdigest()


class Keys:
    def __init__(self, database: Database) -> None:
        self._database = database

    def create(
        self,
        tenant: str,
        kind: KeyKind = "tenant",
        agent_id: str | None = None,
        namespace: str | None = None,
        label: str | None = None,
        by: Caller = OWNER,
    ) -> str:
        """Make a key and return it. It cannot be read again."""
        if (kind == "agent" and not agent_id) or (agent_id and kind in ("tenant", "admin")):
            raise BadRequest("An agent key names its agent; a tenant or admin key names none")
        key = f"emk_{secrets.token_hex(16)}"  # a shape that EverMe's clients mask in their logs
        row = {"kind": kind, "tenant": tenant, "agent_id": agent_id, "namespace": namespace}
        prefix = key[:PREFIX_CHARS]
        row |= {"id": str(uuid.uuid4()), "digest": digest(key), "prefix": prefix, "label": label}
        with self._database.write() as connection:
            connection.execute(insert(api_keys), {**row, "created_at": time.time()})
            about = {"kind": kind, "agent_id": agent_id}
            audit(connection, replace(by, tenant=tenant), "key_create", "key", prefix, **about)
        return key

    def describe(self, tenant: str | None = None) -> list[dict[str, Any]]:
        shown = select(*(column for column in api_keys.c if column.name != "digest"))
        if tenant is not None:
            shown = shown.where(api_keys.c.tenant == tenant)
        keys = (row._asdict() for row in self._database.read(shown.order_by(api_keys.c.created_at)))
        return [
            key | {at: iso_time(key[at]) for at in ("created_at", "revoked_at")} for key in keys
        ]

    def revoke(self, id_or_prefix: str, tenant: str | None = None, by: Caller = OWNER) -> None:
        named = or_(api_keys.c.id == id_or_prefix, api_keys.c.prefix == id_or_prefix)
        revoke = update(api_keys).where(named).values(revoked_at=time.time())
        if tenant is not None:
            revoke = revoke.where(api_keys.c.tenant == tenant)
        with self._database.write() as connection:
            revoked = connection.execute(revoke.returning(*api_keys.c["tenant", "prefix"])).all()
            if not revoked:
                raise NotFound("No key has that id or prefix")
            for key in revoked:
                audit(connection, replace(by, tenant=key.tenant), "key_revoke", "key", key.prefix)

    def caller(self, key: str) -> Caller | None:
        return self.caller_by_digest(digest(key))

    def caller_by_digest(self, key_digest: str) -> Caller | None:
        """Find a key's caller by its SHA-256, for a file that must not hold the key."""
        return self._find("digest", key_digest)

    def caller_by_id(self, key_id: str) -> Caller | None:
        """Find a key's caller, for a credential that stands in for the key and ends with it."""
        return self._find("id", key_id)

    def _find(self, column: str, value: str) -> Caller | None:
        found = self._database.read(_LOOKUPS[column], {"value": value})
        return replace(Caller(*found[0]), confined=bool(found[0].namespace)) if found else None

    def all_revoked(self, tenant: str, agent_id: str) -> bool:
        """Whether the agent has had keys of its own, and none works any more."""
        own = select(api_keys.c.revoked_at).filter_by(
            tenant=tenant, agent_id=agent_id, kind="agent"
        )
        revoked_at = [at for (at,) in self._database.read(own)]
        return bool(revoked_at) and None not in revoked_at

    def any_made(self) -> bool:
        """Tell whether a key was ever made, so that revoking the last does not open the server."""
        return bool(self._database.read(_ANY))
