"""One module for each entry of the menu."""

from dashboard.pages import compare, fleet, graph, memories, overview, recall, review
from dashboard.web.visit import Page

PAGES = [
    value
    for module in (overview, memories, recall, compare, graph, review, fleet)
    for value in vars(module).values()
    if isinstance(value, Page)
]
