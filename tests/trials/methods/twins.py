"""An estate in which each Table has a twin: the same query, but always loaded with `--full`."""

from collections import Counter
from dataclasses import dataclass, field, replace

from harness import CASE_INSENSITIVE, delta_rows
from trials.methods.queries import Relation
from trials.methods.sources import create_outside_tables
from trials.methods.spark_queries import SparkQueryMaker
from trials.methods.tsql_queries import TsqlQueryMaker

import weaver
from weaver.errors import CommandError, LoadError

OWN, TWIN = "Q", "F"
"""The schemas of the Tables that choose their method, and of their twins."""
COUNTS = [f"rows_{name}" for name in ("read", "inserted", "updated", "deleted", "rejected")]


@dataclass
class StoredRows:
    """Reads a Table with each audit time as the number of the round in which it was first seen."""

    path: object
    columns: list
    audit: list
    rounds: dict = field(default_factory=dict)
    log: list = field(default_factory=list)
    rows: list = field(default_factory=list)

    def read(self, round):
        log = sorted(path.name for path in (self.path / "_delta_log").iterdir())
        if log != self.log:
            self.log = log
            rows = [
                (*values, *(self.rounds.setdefault(time, round) for time in (inserted, updated)))
                for *values, inserted, updated in delta_rows(self.path, *self.columns, *self.audit)
            ]
            self.rows = sorted(rows, key=repr)
        return self.rows


@dataclass
class Pair:
    name: str
    query: Relation
    header: dict
    stored: dict


def _collate(table):
    """Give an outside table's text the Warehouse's collation, or T-SQL would not compare them."""
    values = [
        f"{name} collate database_default as {name}" if kind == "text" else name
        for name, kind, _ in table.columns
    ]
    return replace(table, sql=f"(select {', '.join(values)} from {table.sql})")


class TwinEstate:
    def __init__(self, item, random, table_count):
        self.item = item
        self.random = random
        self.pairs = []
        self.methods = Counter()
        self.history = []
        self._workflows = []
        self._ignores_case = item.is_warehouse and random.random() < 0.2
        if self._ignores_case:
            item.project.configure_collations(Main=CASE_INSENSITIVE)
        self.outside = create_outside_tables(random, item.project.workspace)
        self._declare_tables(table_count)
        item.project.build()

    def _declare_tables(self, table_count):
        tables = [table.relation for table in self.outside]
        for source in [table for table in tables if table.key]:
            listed = ", ".join(column.name for column in source.columns)
            staged = replace(source, sql=f"select {listed} from {source.sql}")
            tables += [self._declare_pair(staged, {})] * 2
        if self._ignores_case:
            tables[: len(self.outside)] = [_collate(table.relation) for table in self.outside]
        maker_class = TsqlQueryMaker if self.item.is_warehouse else SparkQueryMaker
        maker = maker_class(self.random, tables)
        while len(self.pairs) < table_count:
            query = maker.make_document()
            self._declare_pair(query, self._choose_header(query))
        for name, view in maker.views.items():
            self.item.sql(name, view.sql, "View", dependencies=sorted(view.reads))

    def _choose_header(self, query):
        others = [column.name for column in query.columns if column.name not in query.key]
        thresholds = {
            "stability_row_threshold": 10,
            "delete_percentage_threshold": 4,
            "update_percentage_threshold": 10,
        }
        choices = [{}] * 8 + [thresholds, {"change_feed": True}]
        if others:
            other = self.random.choice(others)
            choices += [{"comparison_columns": other}, {"latest_by": other}]
            choices += [{"unique_keys": [f"{query.key[-1]}, {other}"]}]
        return self.random.choice(choices)

    def _declare_pair(self, query, header):
        """Write a Table and its twin, and return the first as something for a query to read."""
        name = f"T{len(self.pairs)}"
        keys = {"primary_key": ", ".join(query.key), "dependencies": sorted(query.reads)}
        columns = [column.name for column in query.columns]
        stored = {}
        for schema in (OWN, TWIN):
            self.item.sql(f"{schema}.{name}", query.sql, **keys, **header)
            path = self.item.stored(f"{schema}.{name}")
            stored[schema] = StoredRows(path, columns, self.item.audit[:2])
        self.pairs.append(Pair(name, query, header, stored))
        return replace(query, sql=f"{OWN}.{name}", reads=frozenset({f"{OWN}.{name}"}))

    def change_something(self):
        choice = self.random.random()
        if choice < 0.05 and len(self._workflows) > 1:
            self._restore_a_pair()
        elif choice < 0.10:
            self._edit_a_pair_by_hand()
        elif choice < 0.13:
            weaver.vacuum(older_than="0s")
            self._workflows.clear()
            self.history.append("vacuum")
        else:
            for table in self.random.sample(self.outside, self.random.choice([1, 1, 2, 3])):
                self.history += [table.change() for _ in range(self.random.choice([1, 1, 2]))]

    def _choose_pair(self):
        """The first two are the staged Tables, which many others read."""
        return self.random.choice(self.random.choice([self.pairs, self.pairs[:2]]))

    def _restore_a_pair(self):
        pair = self._choose_pair()
        workflows = self.random.choice(self._workflows[1:][-3:])
        self.history.append(f"restore {pair.name}")
        for schema, workflow in workflows.items():
            try:
                weaver.restore(f"{schema}.{pair.name}", before=workflow)
            except CommandError as error:
                self.history.append(f"refused: {error}")

    def _edit_a_pair_by_hand(self):
        pair = self._choose_pair()
        first = pair.query.key[0]
        self.history.append(f"edit {pair.name}")
        for table in (f"{OWN}.{pair.name}", f"{TWIN}.{pair.name}"):
            least = f"select min({first}) from {table}"
            if self.item.is_warehouse:
                self.item.query(f"delete from {table} where {first} = ({least})")
            elif (value := self.item.query(least)[0][0]) is not None:
                self.item.query(f"delete from {table} where {first} = '{value}'")

    def load_and_compare(self):
        """Load each Table and its twin, and check that they agree. That is one step for each."""
        options = {"ignore_stability_threshold": self.random.random() < 0.4}
        # A Table that is not loaded in one round must catch up with several changes in the next.
        is_first = not self.methods
        pairs = [pair for pair in self.pairs if is_first or self.random.random() < 0.9]
        reports = {
            OWN: self._load(OWN, pairs, **options),
            TWIN: self._load(TWIN, pairs, full=True, **options),
        }
        self._workflows.append({schema: report.workflow_id for schema, report in reports.items()})
        self.history.append(f"load {options}")
        nodes = {
            node.logical_id.rpartition("/")[2]: node
            for report in reports.values()
            for node in report.nodes
        }
        for pair in pairs:
            node, twin = nodes[f"{OWN}.{pair.name}"], nodes[f"{TWIN}.{pair.name}"]
            self._compare(pair, node, twin)
            self.methods[str(node.method)] += 1

    def _load(self, schema, pairs, **options):
        names = [f"{schema}.{pair.name}" for pair in pairs]
        try:
            return weaver.load(names=names, fault_tolerant=True, concurrency=1, **options)
        except LoadError as error:
            return error.report

    def _compare(self, pair, node, twin):
        story = "\n".join([f"{pair.name} by {node.method}, {pair.header}", pair.query.sql])
        story += f"\nkey {pair.query.key}\n{node.messages}\n" + "\n".join(self.history[-12:])
        assert twin.method == "full" and twin.result, story
        assert twin.status != "failed" or twin.result.is_refusal, story
        assert node.status == twin.status, story
        counts, wanted = ([getattr(n.result, name) for name in COUNTS] for n in (node, twin))
        if node.method == "unchanged":
            wanted[0] = 0  # It reads nothing.
        assert counts == wanted, story
        own, other = (pair.stored[schema].read(len(self.history)) for schema in (OWN, TWIN))
        assert own == other, story
        assert self._read_evidence(OWN, pair) == self._read_evidence(TWIN, pair), story

    def _read_evidence(self, schema, pair):
        suffixes = "_Staging", "_Reject", "_Delete"
        paths = (self.item.stored(f"{schema}.{pair.name}{suffix}") for suffix in suffixes)
        return [delta_rows(path) if path.exists() else None for path in paths]
