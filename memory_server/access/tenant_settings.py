"""What a tenant can switch on and tune, under the names that Caura gives them."""

from typing import Any, Literal

from pydantic import BaseModel, ConfigDict, Field
from sqlalchemy import bindparam, select

from memory_server.ledger import Database
from memory_server.ledger.tables.access import tenants

_OVERRIDES = select(tenants.c.settings).where(tenants.c.tenant == bindparam("tenant"))


class Group(BaseModel):
    model_config = ConfigDict(
        extra="forbid", frozen=True, use_attribute_docstrings=True, allow_inf_nan=False
    )


class Knobs(BaseModel):
    """Retrieval defaults. One that is unset leaves the ranker's order alone."""

    model_config = ConfigDict(use_attribute_docstrings=True, allow_inf_nan=False)

    top_k: int | None = Field(None, ge=1, le=20)
    min_similarity: float | None = Field(None, ge=0.1, le=0.9)
    """Drop results that score less."""
    fts_weight: float | None = Field(None, ge=0, le=1)
    """0 ranks by meaning, 1 by keywords."""
    similarity_blend: float | None = Field(None, ge=0, le=1)
    """0 ranks by weight, 1 by relevance."""
    freshness_floor: float | None = Field(None, ge=0, le=1)
    """Share of its score that an old memory keeps."""
    freshness_decay_days: int | None = Field(None, ge=7, le=730)
    recall_boost_cap: float | None = Field(None, ge=1, le=3)
    """Largest boost for being recalled often."""
    recall_decay_window_days: int | None = Field(None, ge=7, le=365)
    graph_max_hops: int | None = Field(None, ge=0, le=3)


class SearchProfile(Knobs, Group):
    freshness_reference: Literal[0, 1] | None = None
    """1 measures age from a request's `valid_at` back to each memory's own time."""


class Search(Group):
    default_profile: SearchProfile = SearchProfile()


class Agents(Group):
    require_agent_approval: bool = False


class Chunking(Group):
    auto_chunk_enabled: bool = False


class Lifecycle(Group):
    lifecycle_automation_enabled: bool = True
    memory_retention_days: int = Field(30, ge=1, le=36500)
    """How long a deleted memory can be restored, before it is purged."""


class Crystallizer(Group):
    auto_crystallize: bool = False


class EntityLinking(Group):
    auto_entity_linking_enabled: bool = True


class Insights(Group):
    auto_insights_enabled: bool = False


class Interviewer(Group):
    enabled: bool = False


class TenantSettings(Group):
    agents: Agents = Agents()
    search: Search = Search()
    chunking: Chunking = Chunking()
    lifecycle: Lifecycle = Lifecycle()
    crystallizer: Crystallizer = Crystallizer()
    entity_linking: EntityLinking = EntityLinking()
    insights: Insights = Insights()
    interviewer: Interviewer = Interviewer()


_DEFAULTS = TenantSettings()


def tenant_settings(database: Database, tenant: str) -> TenantSettings:
    found = database.read(_OVERRIDES, {"tenant": tenant})
    return TenantSettings.model_validate(found[0][0]) if found else _DEFAULTS


def merged(old: dict[str, Any], patch: dict[str, Any]) -> dict[str, Any]:
    """A JSON merge patch: objects merge, and null removes a key."""
    result = dict(old)
    for key, value in patch.items():
        if value is None:
            result.pop(key, None)
        elif isinstance(value, dict) and isinstance(inner := result.get(key, {}), dict):
            result[key] = merged(inner, value)
        else:
            result[key] = value
    return result
