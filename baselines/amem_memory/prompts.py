"""A-Mem's three requests, each with the shape of its reply."""

from pydantic import BaseModel, Field

ANALYSE = """Describe this message so that it can be found again.
`keywords`: three or more of its key terms, most important first, without speakers' names or times.
`context`: one sentence that gives its topic, its main point and its purpose.
`tags`: three or more broad classes that it falls in, such as its field, form and kind."""


class Analysis(BaseModel):
    keywords: list[str] = Field(min_length=1)
    context: str = "General"
    tags: list[str] = []


EVOLVE = """You keep a network of notes. Given a new note and its nearest neighbours, decide whether
the network should change (`should_evolve`), and by which `actions`.
"strengthen" links the new note to related neighbours: give their indices in `suggested_connections`
and the new note's tags in `tags_to_update`.
"update_neighbor" revises neighbours in the light of the new note: `new_context_neighborhood` and
`new_tags_neighborhood` have one entry per neighbour, in order. Repeat a neighbour's present context
and tags unless the new note bears on it."""


class Evolution(BaseModel):
    should_evolve: bool
    actions: list[str] = []
    suggested_connections: list[int] = []
    tags_to_update: list[str] = []
    new_context_neighborhood: list[str] = []
    new_tags_neighborhood: list[list[str]] = []


QUERY = "Give the `keywords` to search notes by for this question, separated by commas."


class QueryKeywords(BaseModel):
    keywords: str | list[str]
