"""More kinds of random query, which are run in a Lakehouse alone."""

from trials.methods.queries import NUMBER, QueryMaker


class SparkQueryMaker(QueryMaker):
    def _list_shapes(self):
        return [*super()._list_shapes(), self._rollup, self._explode, self._divide]

    def _explode(self, depth):
        """Each row twice, or once with NULLs where its array is missing."""
        rows = self._any(depth)
        column = self._pick(rows)
        value = f"a.{column.name}"
        array = f"case when {self._condition(rows, 'a')} then array({value}, {value}) end"
        outer = self.random.choice(["", "outer "])
        values = self._values(rows, "a")
        values.append(("e.place", NUMBER, bool(rows.key)))
        values.append(("e.item", column._replace(is_often_null=True), False))
        rest = f"{rows.sql} a lateral view {outer}posexplode({array}) e as place, item"
        return self._select(values, rest, rows)

    def _divide(self, depth):
        """A filter that could raise an error, beside a subquery. No divisor is ever zero."""
        rows, other = self._any(depth), self._any(0)
        column = self._pick(rows, "int")
        if not column:
            return rows
        test = f"100 / (abs(a.{column.name}) + 1) < (select count(*) from {other.sql} o)"
        return self._select(self._values(rows, "a"), f"{rows.sql} a where {test}", rows, other)
