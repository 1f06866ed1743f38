"""Find the stored objects and the columns that T-SQL can read."""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple

from weaver.tsql.syntax import nodes as n, statement_nodes as s
from weaver.tsql.syntax.parser import parse_script
from weaver.tsql.syntax.references import find_referring_nodes
from weaver.util.sqltext import Token, tokenize_sql

_AFTER_STAR = (",", ")", "FROM", "INTO")
_READS_UNNAMED_COLUMNS = ("PIVOT", "UNPIVOT", "IDENTITYCOL")


class NamedObjects(NamedTuple):
    paths: list[tuple[str, ...]]
    """The name of each table, view and function, as it is written."""
    reads_files: bool
    calls_procedures: bool


def find_named_objects(text: str) -> NamedObjects:
    nodes = [node for block, _, _ in parse_script(text) for node in find_referring_nodes(block)]
    cte_references = {id(reference) for node in nodes for reference in _list_cte_references(node)}
    paths = []
    for node in nodes:
        match node:
            case n.UserCall(path) | n.TableReference(n.Name(path)):
                if id(node) not in cte_references and not path[-1].startswith("#"):
                    paths.append(path)
    calls = (node for node in nodes if isinstance(node, n.TableCall))
    return NamedObjects(
        paths,
        reads_files=any(call.name == "OPENROWSET" for call in calls),
        calls_procedures=any(isinstance(node, s.Execute) for node in nodes),
    )


def _list_cte_references(node: n.Node) -> Iterator[n.Node]:
    """Yield the references to a statement's own CTEs. One counts only after its definition."""
    ctes: tuple[n.Cte, ...] = getattr(node, "ctes", ())
    for position, cte in enumerate(ctes):
        out_of_scope = {
            id(part) for each in ctes[: position + 1] for part in find_referring_nodes(each)
        }
        for part in find_referring_nodes(node):
            match part:
                case n.TableReference(n.Name((name,))) if id(part) not in out_of_scope:
                    # Where letter case counts, another spelling names a stored table.
                    if name == cte.name:
                        yield part


def find_column_names(text: str) -> set[str] | None:
    """Return every word that could name a column, or None if the text may read unnamed ones."""
    tokens = list(tokenize_sql(text, "tsql"))
    for position, token in enumerate(tokens):
        if token.word in _READS_UNNAMED_COLUMNS or _is_star(tokens, position):
            return None
    names = {token.name.lower().rstrip() for token in tokens if token.kind in ("word", "quoted")}
    # A collation may take other letters for plain ones.
    return names if all(name.isascii() for name in names) else None


def _is_star(tokens: list[Token], position: int) -> bool:
    """Tell whether a token stands for all columns. One that multiplies or counts does not."""
    if tokens[position].text != "*":
        return False
    before = [token.text.upper() for token in tokens[max(position - 2, 0) : position]]
    if before in (["COUNT", "("], ["COUNT_BIG", "("]):
        return False
    after = [token.text.upper() for token in tokens[position + 1 : position + 2]]
    return before[-1:] == ["."] or not after or after[0] in _AFTER_STAR
