"""Keep a CASE from raising its error for a batch that has no rows.

Sail's scan of a table with deletion vectors gives such a batch. For it, Sail works out the THEN of
a CASE with one WHEN, and the ELSE of any other. So an error must be the ELSE of the first kind.
"""

from __future__ import annotations

from collections.abc import Sequence

from weaver.engines.spark.conform.typed.expressions import Expr, Trait, fn
from weaver.engines.spark.conform.values.types import BOOLEAN


def move_error_to_else(node: Expr) -> Expr:
    """Return an equal CASE, whose first error is in a safe place. Any other node stays as it is."""
    if node.op != "call" or node.value != "when":
        return node
    *branches, otherwise = node.args
    for start in range(0, len(branches), 2):
        test, value = branches[start : start + 2]
        if not _is_error(value):
            continue
        rest = _make_case(branches[start + 2 :], otherwise)
        if _is_error(rest):
            return node
        is_not_true = ~fn("<=>", BOOLEAN, test, True)
        return _make_case(branches[:start], _make_case([is_not_true, rest], value))
    if _is_error(otherwise):
        return _make_case(branches[:-2], _make_case(branches[-2:], otherwise))
    return node


def _make_case(branches: Sequence[Expr], otherwise: Expr) -> Expr:
    return fn("when", otherwise.type, *branches, otherwise) if branches else otherwise


def _is_error(node: Expr) -> bool:
    """Tell whether a node may fail whatever the rows, as `raise_error()` and `1 / 0` do."""
    if node.is_constant:
        return node.has(Trait.RAISES)
    while node.op in ("cast", "try_cast"):
        node = node.args[0]
    return node.op == "call" and node.value == "raise_error"
