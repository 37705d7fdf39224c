"""What a program, a store or a plugin imports. See docs/plugins.md.

A name is loaded when it is first used, so that commands start quickly.
"""

from importlib import import_module
from typing import TYPE_CHECKING

_NAMES = {
    "access": "OWNER Access Caller",
    "access.audit": "audit",
    "access.gate": "placed",
    "access.keys": "Keys",
    "archive.shared": "SharedMemories",
    "capture.write": "write_memories",
    "client": "AsyncMemdock Memdock",
    "core.errors": "BadRequest Conflict Forbidden InvalidArguments MemdockError NotApproved "
    "NotFound RateLimited SetupError Stale TooLarge Unauthorized Unavailable",
    "core.fields": "Moment Name OptionalName",
    "core.files": "replacing",
    "core.lock": "folder_lock is_held running_server",
    "core.projects": "project_address project_names project_of",
    "core.query": "Hit Query",
    "core.records": "Memory iso_time",
    "core.settings": "Section Settings comma_list",
    "core.versions": "Expected require_unchanged",
    "core.worker": "Poller Worker",
    "embedding": "Embedder",
    "hooks": "hookimpl load_plugins",
    "host": "Host",
    "ledger": "Database Ledger Transaction",
    "ledger.rows": "chunks",
    "ledger.tables.memories": "memory_key",
    "llm": "LLM BadReply",
    "mcp.usage_skill": "usage_skill",
    "operation": "Arguments Forwarded Operation Reply Scoped operation operations_in validate",
    "operations.memories.shapes": "Json Status WritableType memory_line",
    "operations.recall.serving": "recall_chosen",
    "operations.tools.spec": "Tool ToolArguments find_tool tool",
    "proposals": "Decision Proposal file_proposal withdraw_proposal",
    "recall.found": "Found Served",
    "schema": "plugin_table",
    "stores.base_memory": "BaseMemory",
    "stores.contract": "IndexStore Panel Store StoreContext",
    "stores.loading": "StoreSpec load_store",
    "text.display": "one_line",
    "text.messages": "Message WholeMessage",
}
_MODULES = {name: module for module, names in _NAMES.items() for name in names.split()}

if TYPE_CHECKING:
    from memory_server.access import OWNER as OWNER, Access as Access, Caller as Caller
    from memory_server.access.audit import audit as audit
    from memory_server.access.gate import placed as placed
    from memory_server.access.keys import Keys as Keys
    from memory_server.archive.shared import SharedMemories as SharedMemories
    from memory_server.capture.write import write_memories as write_memories
    from memory_server.client import AsyncMemdock as AsyncMemdock, Memdock as Memdock
    from memory_server.core.errors import (
        BadRequest as BadRequest,
        Conflict as Conflict,
        Forbidden as Forbidden,
        InvalidArguments as InvalidArguments,
        MemdockError as MemdockError,
        NotApproved as NotApproved,
        NotFound as NotFound,
        RateLimited as RateLimited,
        SetupError as SetupError,
        Stale as Stale,
        TooLarge as TooLarge,
        Unauthorized as Unauthorized,
        Unavailable as Unavailable,
    )
    from memory_server.core.fields import (
        Moment as Moment,
        Name as Name,
        OptionalName as OptionalName,
    )
    from memory_server.core.files import replacing as replacing
    from memory_server.core.lock import (
        folder_lock as folder_lock,
        is_held as is_held,
        running_server as running_server,
    )
    from memory_server.core.projects import (
        project_address as project_address,
        project_names as project_names,
        project_of as project_of,
    )
    from memory_server.core.query import Hit as Hit, Query as Query
    from memory_server.core.records import Memory as Memory, iso_time as iso_time
    from memory_server.core.settings import (
        Section as Section,
        Settings as Settings,
        comma_list as comma_list,
    )
    from memory_server.core.versions import (
        Expected as Expected,
        require_unchanged as require_unchanged,
    )
    from memory_server.core.worker import Poller as Poller, Worker as Worker
    from memory_server.embedding import Embedder as Embedder
    from memory_server.hooks import hookimpl as hookimpl, load_plugins as load_plugins
    from memory_server.host import Host as Host
    from memory_server.ledger import (
        Database as Database,
        Ledger as Ledger,
        Transaction as Transaction,
    )
    from memory_server.ledger.rows import chunks as chunks
    from memory_server.ledger.tables.memories import memory_key as memory_key
    from memory_server.llm import LLM as LLM, BadReply as BadReply
    from memory_server.mcp.usage_skill import usage_skill as usage_skill
    from memory_server.operation import (
        Arguments as Arguments,
        Forwarded as Forwarded,
        Operation as Operation,
        Reply as Reply,
        Scoped as Scoped,
        operation as operation,
        operations_in as operations_in,
        validate as validate,
    )
    from memory_server.operations.memories.shapes import (
        Json as Json,
        Status as Status,
        WritableType as WritableType,
        memory_line as memory_line,
    )
    from memory_server.operations.recall.serving import recall_chosen as recall_chosen
    from memory_server.operations.tools.spec import (
        Tool as Tool,
        ToolArguments as ToolArguments,
        find_tool as find_tool,
        tool as tool,
    )
    from memory_server.proposals import (
        Decision as Decision,
        Proposal as Proposal,
        file_proposal as file_proposal,
        withdraw_proposal as withdraw_proposal,
    )
    from memory_server.recall.found import Found as Found, Served as Served
    from memory_server.schema import plugin_table as plugin_table
    from memory_server.stores.base_memory import BaseMemory as BaseMemory
    from memory_server.stores.contract import (
        IndexStore as IndexStore,
        Panel as Panel,
        Store as Store,
        StoreContext as StoreContext,
    )
    from memory_server.stores.loading import StoreSpec as StoreSpec, load_store as load_store
    from memory_server.text.display import one_line as one_line
    from memory_server.text.messages import Message as Message, WholeMessage as WholeMessage
else:
    __all__ = sorted(_MODULES)

    def __getattr__(name):
        if name not in _MODULES:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        return getattr(import_module(f"memory_server.{_MODULES[name]}"), name)

    def __dir__():
        return __all__
