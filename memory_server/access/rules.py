"""The one place that decides who may do what to which memories."""

from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass, field, replace
from typing import Any, Literal

from sqlalchemy import ColumnElement

from memory_server.access.agents import AGENT, change, register
from memory_server.access.caller import DEFAULT_AGENT, Caller
from memory_server.access.tenant_settings import tenant_settings
from memory_server.core.errors import (
    Forbidden,
    InvalidArguments,
    NotApproved,
    NotFound,
    Unauthorized,
)
from memory_server.core.records import Audience, Memory, Visibility
from memory_server.ledger import Ledger
from memory_server.ledger.rows import select_memories, told_of
from memory_server.ledger.tables.memories import memories

Action = Literal["read", "write", "update", "transition", "link", "delete"]

RESTRICTED, STANDARD, CROSS_FLEET, ADMIN = range(4)


@dataclass(frozen=True, slots=True)
class Access:
    """A caller inside one namespace, acting as one agent or as the tenant itself."""

    ledger: Ledger
    caller: Caller
    namespace: str
    agent_id: str | None
    trust: int = ADMIN
    home_fleet: str | None = None
    settled: bool = True  # False until an agent's first write decides its home fleet
    assigned: bool = False  # an operator set or cleared its home fleet
    search_profile: dict[str, Any] = field(default_factory=dict, compare=False)

    @classmethod
    def resolve(
        cls,
        ledger: Ledger,
        caller: Caller,
        namespace: str | None = None,
        agent_id: str | None = None,
    ) -> "Access":
        """Place a caller in a namespace. What the key binds wins over what the request claims."""
        if caller.kind == "anonymous":
            raise Unauthorized("This request needs a key")
        if namespace and caller.namespace and namespace != caller.namespace:
            raise Forbidden("This key or connection is tied to another namespace")
        if caller.kind == "read_only":
            agent_id = None
        agent_id = caller.agent_id or agent_id
        access = cls(ledger, caller, caller.namespace or namespace or "default", agent_id)
        if not agent_id:
            return access
        if found := ledger.database.read(AGENT, {"tenant": caller.tenant, "agent": agent_id}):
            return access._as(found[0])
        if not tenant_settings(ledger.database, caller.tenant).agents.require_agent_approval:
            return replace(access, trust=access._trusted(STANDARD), settled=False)
        with ledger.database.write() as connection:
            return access._as(register(connection, caller.tenant, agent_id, RESTRICTED))

    def enrolled(self, fleet_id: str | None = None, *, writing: bool = True) -> "Access":
        """Register the agent. The fleet of its first write becomes its home, and an agent's own
        key cannot choose again, nor any write after an operator. Call it outside a transaction."""
        may_join = fleet_id and not (self.home_fleet or self.assigned or self.caller.agent_id)
        if not self.agent_id or self.caller.kind == "read_only" or (self.settled and not may_join):
            return self
        with self.ledger.database.write() as connection:
            agent = register(connection, self.tenant, self.agent_id, STANDARD)
            undecided = agent.fleet_id is None or (may_join and not agent.fleet_id)
            if undecided and not agent.fleet_assigned and (fleet_id or writing):
                agent = change(connection, agent, fleet_id=fleet_id or "")
        return self._as(agent)

    def _as(self, agent: Any) -> "Access":
        return replace(
            self,
            trust=self._trusted(agent.trust_level),
            home_fleet=agent.fleet_id or None,
            settled=agent.fleet_id is not None,
            assigned=bool(agent.fleet_assigned),
            search_profile=agent.search_profile,
        )

    def _trusted(self, level: int) -> int:
        """Return the trust level to use. The keyless person at this machine needs no promotion."""
        local = self.caller.key_id is None and self.caller.agent_id is None
        return ADMIN if local and self.agent_id == DEFAULT_AGENT and level else level

    @property
    def tenant(self) -> str:
        return self.caller.tenant

    @property
    def overseen(self) -> bool:
        """Whether an operator is viewing as this agent. That person reads only what the agent
        reads, and may correct, forget and restore all of it."""
        viewed = self.agent_id is not None and self.caller.viewing_as == self.agent_id
        return viewed and self.caller.is_operator

    def entering(self, namespace: str) -> "Access":
        """Return the same caller's access to another namespace, unless it is tied to its own."""
        return replace(self, namespace=self.caller.namespace or namespace)

    def permits(self, action: Action, target: Audience | Memory) -> bool:
        if (target.tenant, target.namespace) != (self.tenant, self.namespace):
            return False
        if self.trust == RESTRICTED or (self.caller.kind == "read_only" and action != "read"):
            return False
        if target.visibility == "scope_agent" and target.owner != self.agent_id:
            return False
        if self.trust == ADMIN:
            return True
        own_fleets = (None, "", self.home_fleet)
        if action == "read" or (self.overseen and action in ("update", "transition", "delete")):
            return (
                target.visibility != "scope_team"
                or target.owner in own_fleets
                or self.trust >= CROSS_FLEET
            )
        if not isinstance(target, Memory) or action == "delete":
            return False
        if action == "update" and target.agent_id != self.agent_id:
            return False
        return target.fleet_id in own_fleets

    def require(self, action: Action, target: Memory) -> None:
        if not self.permits(action, target):
            needs = ", which takes trust level 3" if action == "delete" else ""
            raise self._refusal(f"may not {action} that memory{needs}")

    def blank_memory(
        self, fleet_id: str | None = None, visibility: Visibility = "scope_team"
    ) -> Memory:
        """Make an empty memory by this caller, in its home fleet unless another is named."""
        return Memory(
            content="",
            tenant=self.tenant,
            namespace=self.namespace,
            visibility=visibility,
            fleet_id=fleet_id or self.home_fleet,
            agent_id=self.agent_id,
        )

    def require_write(
        self, fleet_id: str | None = None, visibility: Visibility = "scope_team"
    ) -> Memory:
        """Refuse a write, of anything, to this place. Returns a blank memory there."""
        if visibility == "scope_agent" and not self.agent_id:
            raise InvalidArguments("agent_id: is needed with scope_agent")
        if not self.permits("write", place := self.blank_memory(fleet_id, visibility)):
            raise self._refusal("may not write there; another fleet takes trust level 3")
        return place

    @property
    def sees_deleted(self) -> bool:
        return self.overseen or (self.trust == ADMIN and self.caller.kind != "read_only")

    def require_trust(self, level: int, purpose: str, *, writing: bool = False) -> None:
        if self.trust < level or (writing and self.caller.kind == "read_only"):
            raise self._refusal(f"may not {purpose}, which takes trust level {level}")

    def require_operator(self, purpose: str) -> None:
        """Refuse an agent's key, at any trust level, for what governs the whole tenant."""
        if not self.caller.is_operator:
            raise Forbidden(f"Only a key for the whole tenant may {purpose}")

    def require_fleets(self, *fleet_ids: str | None) -> None:
        """Refuse to read a fleet out of reach. An agent with no home yet just finds nothing."""
        if self.settled and any(each not in (None, self.home_fleet) for each in fleet_ids):
            self.require_trust(CROSS_FLEET, "read another fleet")

    def _refusal(self, what: str) -> Forbidden:
        if self.trust == RESTRICTED:
            return NotApproved("This agent has trust level 0 until an admin raises it")
        if self.caller.kind == "read_only":
            return Forbidden(f"This read-only key {what}")
        if not self.agent_id:
            return Forbidden(f"A caller that names no agent {what}")
        return Forbidden(f"This agent, at trust level {self.trust}, {what}")

    def fleet_conditions(
        self, fleet: ColumnElement[Any], named: str | None = None
    ) -> list[ColumnElement[bool]]:
        """Limit rows that are read like a fleet's memories. Those of no fleet always pass."""
        self.require_trust(STANDARD, "read documents")
        self.require_fleets(named)
        only = [named] if named else []
        if self.trust < CROSS_FLEET:
            only.append(self.home_fleet or "")
        return [fleet.is_(None) | (fleet == each) for each in only]

    def scope(self, scope: str | None, fleet_id: str | None = None) -> list[ColumnElement[bool]]:
        """Conditions that narrow `audiences` to the caller's own memories, to a fleet, or not."""
        self.require_fleets(fleet_id)
        if scope == "all":
            self.require_trust(CROSS_FLEET, "use scope=all")
        conditions = []
        if scope == "agent" and self.agent_id:
            conditions.append(memories.c.agent_id == self.agent_id)
        if fleet_id or (scope == "fleet" and self.agent_id):
            conditions.append(memories.c.fleet_id == (fleet_id or self.home_fleet))
        return conditions

    def audiences(self) -> list[Audience]:
        """List the namespace's audiences that the caller may read."""
        self.require_trust(STANDARD, "read memories")
        every = self.ledger.audiences(self.tenant, self.namespace)
        return [audience for audience in every if self.permits("read", audience)]

    def places(self) -> list["Access"]:
        """List this access and, in a project, the same in the user's own memory."""
        names = dict.fromkeys((self.namespace, *self.caller.also_reads))
        return [replace(self, namespace=name) for name in names]

    def recall_audiences(self) -> list[Audience]:
        """List what a recall searches."""
        return [each for there in self.places() for each in there.audiences()]

    def audience_ids(self) -> list[int]:
        return [audience.id for audience in self.audiences()]

    def reply_audience_ids(self) -> list[int]:
        """List the readable audiences in which a reply may repeat this namespace's memories."""
        self.require_trust(STANDARD, "read memories")
        return [
            each.id
            for each in self.ledger.audiences_where(told_of(self.tenant, self.namespace))
            if self.permits("read", each) or self.entering(each.namespace).permits("read", each)
        ]

    def namespaces_of(self, memory_ids: Iterable[str]) -> dict[str, str]:
        """Name the namespace of each of these memories that is in another one."""
        named = self.ledger.by_ids(memory_ids).values()
        return {each.id: each.namespace for each in named if each.namespace != self.namespace}

    def memories(self, memory_ids: Iterable[str]) -> list[Memory]:
        """Load memories by id, each once, passing over those that are hidden or missing."""
        found = {}
        for memory_id in memory_ids:
            with suppress(NotFound):
                memory = self.memory(memory_id)
                found[memory.row] = memory
        return list(found.values())

    def memory(self, memory_id: str, *, deleted_too: bool = False) -> Memory:
        """Load a memory by our id or the caller's. A hidden one looks like a missing one."""
        self.require_trust(STANDARD, "read memories")
        here = (memories.c.tenant == self.tenant, memories.c.namespace == self.namespace)
        for column in (memories.c.id, memories.c.external_id):
            for memory in self.ledger.find(select_memories(column == memory_id, *here)):
                if self.permits("read", memory) and (deleted_too or memory.deleted_at is None):
                    return memory
        raise NotFound("No memory in this namespace has that id")
