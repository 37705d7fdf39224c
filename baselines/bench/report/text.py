"""Tables for the terminal, Markdown and LaTeX."""

import re
from collections.abc import Sequence
from dataclasses import replace

import rich.table
from rich import box
from rich.text import Text

from baselines.bench.report.notes import PARTIAL
from baselines.bench.report.tables import Cell, Table

_LATEX = str.maketrans(
    {character: f"\\{character}" for character in "&%$#_{}"}
    | {"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}"}
    | {"<": r"\textless{}", ">": r"\textgreater{}", "|": r"\textbar{}", "[": "{[}", "]": "{]}"}
    | {PARTIAL: r"\textsuperscript{\dag}"}
)


def terminal(table: Table, width: int) -> rich.table.Table:
    """Lay a table out for a terminal. Intervals go under their figures where it is too narrow."""
    rows = [[replace(cell, interval=_tight(cell.interval)) for cell in row] for row in table.rows]
    columns = list(zip(*rows, strict=True))
    one_line = sum(max(len(c.text + c.interval) for c in column) + 3 for column in columns)
    gap = " " if one_line <= width else "\n"
    shown = rich.table.Table(
        title=Text(table.title, "bold"),
        caption=Text(table.note, "dim"),
        title_justify="left",
        caption_justify="left",
        box=box.SIMPLE_HEAD,
        show_edge=False,
        padding=(0, 1, 0, 0),
    )
    for position, (name, column) in enumerate(zip(table.header, columns, strict=True)):
        name = name if gap == " " else name.replace("_", "_\n")
        words = " ".join([name, *(f"{cell.text} {cell.interval}" for cell in column)]).split()
        # Rich shrinks the widest columns first, so each is given the least that it needs.
        least = None if gap == " " else max(map(len, words))
        shown.add_column(
            Text(name), justify="right" if position else "left", width=least, overflow="fold"
        )
    for row in rows:
        shown.add_row(
            *(
                Text.assemble(
                    (cell.text, "bold" if cell.bold else ""),
                    (cell.interval and gap + cell.interval, "dim"),
                )
                for cell in row
            )
        )
    return shown


def _tight(interval: str) -> str:
    return re.sub(r"(?<!\d)0(?=\.\d\d)|(?<=,) |(?<=\b1)\.00\b", "", interval)


def markdown_text(text: str) -> str:
    return re.sub(r"[\\`*|<>\[\]]|(?<![^\W_])_|_(?![^\W_])", r"\\\g<0>", " ".join(text.split()))


def markdown(table: Table) -> str:
    def shown(cell: Cell) -> str:
        text = markdown_text(cell.text)
        return f"{f'**{text}**' if cell.bold else text} {cell.interval}".strip()

    lines = [
        map(markdown_text, table.header),
        ["---", *["---:"] * (len(table.header) - 1)],
        *(map(shown, row) for row in table.rows),
    ]
    grid = "\n".join(f"| {' | '.join(line)} |" for line in lines)
    return f"## {markdown_text(table.title)}\n\n{grid}\n\n{markdown_text(table.note)}".strip()


def latex_text(text: str) -> str:
    return " ".join(text.split()).translate(_LATEX)


def latex(tables: Sequence[Table], remarks: str, label: str) -> str:
    """Write tables as LaTeX. Each has all the remarks, so that it can be copied alone. They go
    under it, as TeX cannot measure a very long caption."""
    floats = (_latex_table(table, remarks, f"{label} {table.title}") for table in tables)
    return "\n\n".join([r"% Needs \usepackage{booktabs,graphicx}", *floats])


def _latex_table(table: Table, remarks: str, label: str) -> str:
    def shown(cell: Cell) -> str:
        text = rf"\textbf{{{latex_text(cell.text)}}}" if cell.bold else latex_text(cell.text)
        if cell.interval:
            interval = cell.interval.replace("<", "$<$")
            return rf"{text} {{\scriptsize {interval}}}".replace("-", "$-$")
        return text

    return "\n".join(
        [
            r"\begin{table*}",
            r"\centering",
            rf"\caption{{{latex_text(f'{table.title}. {table.note}')}}}",
            rf"\label{{tab:{'-'.join(re.findall('[a-z0-9]+', label.lower()))}}}",
            r"\smallskip",
            r"\resizebox{\ifdim\width>\linewidth\linewidth\else\width\fi}{!}{%",
            rf"\begin{{tabular}}{{l{'r' * (len(table.header) - 1)}}}",
            r"\toprule",
            " & ".join(map(latex_text, table.header)) + r" \\",
            r"\midrule",
            *(" & ".join(map(shown, row)) + r" \\" for row in table.rows),
            r"\bottomrule",
            r"\end{tabular}}",
            r"\par\smallskip\footnotesize\raggedright",
            latex_text(remarks),
            r"\end{table*}",
        ]
    )
