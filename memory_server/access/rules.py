"""The one place that decides who may do what to which memories."""

from dataclasses import dataclass, replace
from typing import Literal

from sqlalchemy import bindparam, select

from memory_server.access.caller import Caller
from memory_server.errors import Forbidden, NotFound, Unauthorized
from memory_server.ledger import Ledger
from memory_server.ledger.rows import select_memories
from memory_server.ledger.tables.access import agents
from memory_server.ledger.tables.memories import memories
from memory_server.records import Audience, Memory

Action = Literal["read", "write", "update", "transition", "delete"]

RESTRICTED, STANDARD, CROSS_FLEET, ADMIN = range(4)

_AGENT = select(agents.c.trust_level, agents.c.fleet_id).where(
    agents.c.tenant == bindparam("tenant"), agents.c.agent_id == bindparam("agent")
)


@dataclass(frozen=True, slots=True)
class Access:
    """A caller inside one namespace, acting as one agent or as the tenant itself."""

    ledger: Ledger
    caller: Caller
    namespace: str
    agent_id: str | None
    trust: int
    home_fleet: str | None

    @classmethod
    def resolve(
        cls,
        ledger: Ledger,
        caller: Caller,
        namespace: str | None = None,
        agent_id: str | None = None,
    ) -> "Access":
        """What the key binds wins over what the request claims."""
        if caller.kind == "anonymous":
            raise Unauthorized("This request needs a key")
        if namespace and caller.namespace and namespace != caller.namespace:
            raise Forbidden("This key or connection is tied to another namespace")
        if caller.kind == "read_only":
            agent_id = None
        agent_id = caller.agent_id or agent_id
        trust, fleet = ADMIN, None
        if agent_id:
            found = ledger.database.read(_AGENT, {"tenant": caller.tenant, "agent": agent_id})
            trust, fleet = found[0] if found else (STANDARD, None)
        namespace = caller.namespace or namespace or "default"
        return cls(ledger, caller, namespace, agent_id, trust, fleet)

    @property
    def tenant(self) -> str:
        return self.caller.tenant

    def entering(self, namespace: str) -> "Access":
        """The same caller in another namespace, unless it is tied to its own."""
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
        if action == "read":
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
            raise Forbidden(f"This key or trust level may not {action} that memory")

    def audiences(self) -> list[Audience]:
        """Those of the namespace that the caller may read."""
        if self.trust == RESTRICTED:
            raise Forbidden("This agent has trust level 0 and may not read memories")
        every = self.ledger.audiences(self.tenant, self.namespace)
        return [audience for audience in every if self.permits("read", audience)]

    def memory(self, memory_id: str, *, deleted_too: bool = False) -> Memory:
        """By the ledger's id or the caller's own. A hidden memory looks like a missing one."""
        here = (memories.c.tenant == self.tenant, memories.c.namespace == self.namespace)
        for column in (memories.c.id, memories.c.external_id):
            for memory in self.ledger.find(select_memories(column == memory_id, *here)):
                if self.permits("read", memory) and (deleted_too or memory.deleted_at is None):
                    return memory
        raise NotFound("No memory in this namespace has that id")
