"""Read the parser's trees of T-SQL expressions and queries."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence

from weaver.column_lineage.graph import Use
from weaver.column_lineage.sql import tree as t
from weaver.tsql.functions.builtin import is_aggregate
from weaver.tsql.syntax import nodes as n

Windows = Mapping[str, n.Window]
_NO_WINDOWS: Windows = {}
_FUNCTION_COLUMNS = {"OPENJSON": ("key", "value", "type"), "STRING_SPLIT": ("value", "ordinal")}


def read_formula(root: object, windows: Windows = _NO_WINDOWS) -> t.Formula:
    """Read an expression, or a tuple of them as if they were one."""
    words: list[str] = []
    operands: list[tuple[t.Operand, Use]] = []
    has_aggregate = has_window = False
    waiting: list[tuple[object, Use]] = [(root, Use.VALUE)]
    while waiting:
        part, use = waiting.pop()
        if operand := _read_operand(part, windows):
            operands.append((operand, use))
            words.append(t.OPERAND_WORD)
        elif isinstance(part, n.Window):
            has_window = True
            words.append(f"over {part.frame and [_describe_bound(each) for each in part.frame]}")
            waiting += [(part.order, Use.ORDER), (part.partition, Use.GROUP)]
            if part.base and part.base.lower() in windows:
                waiting.append((windows[part.base.lower()], use))
        elif isinstance(part, n.Node):
            has_aggregate = has_aggregate or is_aggregate(part)
            words.append(type(part).__name__)
            waiting += reversed(list(_list_children(part, use)))
        elif type(part) is tuple:
            words.append(str(len(part)))
            waiting += [(member, use) for member in reversed(part)]
        else:
            words.append(repr(part))
    return t.Formula(t.join_formula_words(words), tuple(operands), has_aggregate, has_window)


def _list_children(node: n.Node, use: Use) -> Iterator[tuple[object, Use]]:
    """Yield a node's parts, and whatever a function reads without naming it."""
    function = node.name if isinstance(node, n.Call) else ""
    for name in node.compared_fields:
        # A percentile is computed from the values that it puts in order.
        is_order = name == "within_group" and not function.startswith("PERCENTILE")
        yield getattr(node, name), Use.ORDER if is_order else use
    if isinstance(node, n.Call) and node.option == "*" and function.endswith("CHECKSUM"):
        yield n.Star(), use
    if function == "ROWCOUNT_BIG":
        yield n.Variable("@@rowcount"), use


def _describe_bound(part: str | n.FrameBound) -> object:
    return part if isinstance(part, str) else part.field_values()


def _read_operand(part: object, windows: Windows) -> t.Operand | None:
    match part:
        case n.Name():
            return t.ColumnName(part.path)
        case n.Variable():
            return t.VariableName(part.name)
        case n.Star():
            return t.Star(part.qualifier)
        case n.Exists():
            return t.Subquery(read_query(part.query), gives_values=False)
        case n.Query():
            return t.Subquery(read_query(part))
        case n.UserCall():
            return _read_user_call(part, windows)
    return None


def _read_user_call(call: n.UserCall, windows: Windows = _NO_WINDOWS) -> t.RoutineCall:
    return t.RoutineCall(call.path, tuple(read_formula(each, windows) for each in call.arguments))


def read_query(query: n.Query) -> t.Query:
    limits: list[n.Node] = [part for part in (query.offset, query.fetch) if part]
    windows = _NO_WINDOWS
    if isinstance(query.body, n.Select):
        windows = _name_windows(query.body)
        if query.body.top:
            limits.append(query.body.top)
    order = tuple(_read_sort_key(ordering.key, windows) for ordering in query.order)
    formulas = [read_formula(limit) for limit in limits]
    is_json = query.for_json is not None
    if limits or is_json:
        directions = [ordering.descending for ordering in query.order]
        formulas.append(t.Formula(f"{directions} {query.for_json}"))
    body = _read_select(query.body) if isinstance(query.body, n.Select) else read_source(query.body)
    return t.Query(body, read_ctes(query.ctes), order, tuple(formulas), is_json)


def read_ctes(ctes: Sequence[n.Cte]) -> tuple[t.Cte, ...]:
    return tuple(t.Cte(c.name, c.columns, read_query(c.query), can_name_itself=True) for c in ctes)


def _name_windows(select: n.Select) -> Windows:
    """Return a SELECT's windows by name, or none if they are built on one another in a circle."""
    windows = {name.lower(): window for name, window in select.windows}
    for window in windows.values():
        for _ in windows:
            window = windows.get((window.base or "").lower(), n.Window())
        if window.base:
            return _NO_WINDOWS
    return windows


def _read_sort_key(key: n.Node, windows: Windows) -> t.SortKey:
    if isinstance(key, n.Star):
        return t.Star()
    if isinstance(key, n.Literal) and key.kind == "number" and key.text.isdecimal():
        return int(key.text[:9])
    return read_formula(key, windows)


def _read_select(select: n.Select) -> t.Select:
    windows = _name_windows(select)
    sets = select.groups or ()
    keys = list(dict.fromkeys(key for grouping_set in sets for key in grouping_set))
    grouping = [[keys.index(key) for key in each] for each in sets] if len(sets) > 1 else ""
    late_filters = (select.having, select.qualify)
    return t.Select(
        items=tuple(_read_item(item, windows) for item in select.items),
        source=read_source(select.source) if select.source else None,
        filters=(read_formula(select.where),) if select.where else (),
        group_keys=tuple(_read_sort_key(key, windows) for key in keys),
        grouping=str(grouping),
        late_filters=tuple(read_formula(each, windows) for each in late_filters if each),
        is_distinct=select.distinct,
    )


def _read_item(item: n.SelectItem, windows: Windows) -> t.Item:
    if isinstance(item.value, n.Star):
        return t.Item("", t.Star(item.value.qualifier))
    own_name = item.value.path[-1] if isinstance(item.value, n.Name) else ""
    return t.Item(item.alias or own_name, read_formula(item.value, windows))


def read_source(node: n.Node) -> t.Source:
    """Read anything that gives rows."""
    match node:
        case n.Query():
            return read_query(node)
        case n.Select():
            return read_query(n.Query(node))
        case n.SetOperation():
            return t.SetOperation(tuple(map(read_source, node.operands)), node.operators)
        case n.TableReference(source, alias, columns):
            return t.Aliased(read_source(source), alias, columns) if alias else read_source(source)
        case n.Name():
            return t.TableName(node.path)
        case n.Join():
            return _read_joins(node)
        case n.Values():
            rows = tuple(tuple(map(read_formula, row)) for row in node.rows)
            return t.Rows(("",) * len(rows[0]), rows)
        case n.UserCall():
            return _read_user_call(node)
        case n.TableCall():
            return _read_table_call(node)
        case n.Pivot():
            added = tuple((name, read_formula((node.aggregate, name))) for name in node.values)
            return t.Pivot(read_source(node.source), read_formula(node.column), added)
    assert isinstance(node, n.Unpivot)
    return t.Unpivot(read_source(node.source), node.label, ((node.value, node.columns),))


def _read_joins(node: n.Node) -> t.Joins:
    # Many joins make a tree that is deep on its left, so that side is followed in a loop.
    joins = []
    while isinstance(node, n.Join):
        on = read_formula(node.on) if node.on else None
        is_lateral = node.kind.endswith("APPLY")
        joins.append(t.Join(node.kind, read_source(node.right), on, is_lateral=is_lateral))
        node = node.left
    return t.Joins(read_source(node), tuple(reversed(joins)))


def _read_table_call(call: n.TableCall) -> t.Source:
    declared = tuple((each.name, f"{each.type} {each.path}") for each in call.schema)
    if call.name == "OPENROWSET":
        locations = tuple(each.text for each in call.arguments if isinstance(each, n.Literal))
        return t.Files(locations, declared, str(call.options))
    names = _FUNCTION_COLUMNS.get(call.name, ("value",))
    if call.name == "STRING_SPLIT" and call.arguments[2:] in ((), (n.Literal("number", "0"),)):
        names = names[:1]
    columns = declared or tuple((name, name) for name in names)
    row = tuple(read_formula((call.name, how, call.arguments)) for _, how in columns)
    generator = read_formula((call.name, call.arguments))
    return t.Rows(tuple(name for name, _ in columns), (row,), generator)
