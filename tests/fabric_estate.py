"""A project of any size for Fabric, and the round trips that each command takes in it.

It is made of groups of twelve objects, in which rows go from the Lakehouse to the Warehouse and
back. The objects are dealt out among a dozen schemas.
"""

import re
from collections import Counter
from itertools import count

import yaml

import weaver

GROUP_SIZE = 12
SCHEMAS = 12
LAKEHOUSE, WAREHOUSE = "Lakehouse/Lake", "Warehouse/Mart"
_ROWS = "select * from values (1, 10), (2, 20), (3, 30) as t(id, amount)"
_CONCURRENCY = dict.fromkeys(("warehouse_concurrency", "spark_concurrency"), 32)
_RENEWAL = re.compile(r"POST .*/Files/\.locks/")
"""A lock that no other command has had is taken by a PUT, and let go by a DELETE."""


def count_trips(traffic):
    """Count by service all but the renewals of leases, which come with time and not with work.

    One renewal is counted, since a command tests its first lease by renewing it.
    """
    counts = Counter(service for service, subject in traffic if not _RENEWAL.match(subject))
    counts["OneLake"] += any(_RENEWAL.match(subject) for _, subject in traffic)
    return counts


def count_renewals(traffic):
    return len(traffic) - count_trips(traffic).total()


class Estate:
    def __init__(self, folder, fabric):
        self.folder = folder
        self.fabric = fabric
        self.groups = []
        """For each group, the name of each object by its part."""
        self._numbers = count()
        self._configuration = folder / "workspace-config.yml"
        configuration = {
            "workspace": "Local",
            "catalogue": "Warehouse/Catalogue",
            "targets": {LAKEHOUSE: "Lake", WAREHOUSE: "Mart"},
            "execution": {"build": _CONCURRENCY},
        }
        self._write(self._configuration, yaml.safe_dump(configuration))

    def grow_to(self, objects):
        while len(self.groups) * GROUP_SIZE < objects:
            self._add_group()
        self._write_shortcuts()

    def build(self):
        """Build, and return how many actions that took, and its round trips."""
        self.fabric.clear_traffic()
        result = weaver.build(self.folder, workspace_config=self._configuration)
        assert result.succeeded, result.errors
        return len(result.installation_report.actions), self.fabric.traffic()

    def load(self, groups, parts=("Raw", "Clean", "Fact", "Total"), **options):
        """Load some of the Tables of some groups, and return the round trips."""
        names = [group[part] for group in groups for part in parts]
        self.fabric.clear_traffic()
        options = {"full": True, "workspace_config": self._configuration, **options}
        report = weaver.load(names=names, **options)
        loads = [node for node in report.nodes if not node.is_barrier]
        assert [node.result.rows_read for node in loads] == [3] * len(names)
        assert {node.method for node in loads} == {"full"}
        return self.fabric.traffic()

    def check_health(self):
        """Return the round trips of a Health, which must find nothing amiss with the Build."""
        self.fabric.clear_traffic()
        report = weaver.health(workspace_config=self._configuration)
        assert not report.build.findings, report.build.findings
        assert "load_contents_differ" not in {finding.code for finding in report.load.findings}
        return self.fabric.traffic()

    def _add_group(self):
        number = len(self.groups)
        parts = "Raw Clean Returned Big Small RawCheck BigCheck Landed Fact Total Top FactCheck"
        names = {
            part: f"S{(next(self._numbers) + number) % SCHEMAS}.{part}{number}"
            for part in parts.split()
        }
        self.groups.append(names)
        keyed = {"Primary key": "id"}
        kept = keyed | {"History": True} if number % 8 < 2 else keyed
        protected = keyed | {"Prohibit rebuild": True} if number % 6 < 2 else keyed

        def add(folder, kind, part, body, keys):
            if folder.startswith(LAKEHOUSE):
                reads = [names[other] for other in re.findall(r"{(\w+)}", body)]
                keys = keys | {"Dependencies": reads}
            self._write_document(folder, kind, names[part], body.format(**names), keys)

        tables, tests = f"{LAKEHOUSE}/Tables", f"{LAKEHOUSE}/tests"
        assumptions = f"{LAKEHOUSE}/assumptions"
        add(tables, "Table", "Raw", _ROWS, protected)
        add(tables, "Table", "Clean", "select id, amount from {Raw}", kept)
        add(tables, "View", "Big", "select id, amount from {Returned} where id > 1", {})
        add(tables, "View", "Small", "select id, amount from {Clean} where id = 1", {})
        add(tests, "Test", "RawCheck", "select id from {Raw};\nselect id from {Clean}", keyed)
        add(assumptions, "Assumption", "BigCheck", "select id from {Big} where amount < 0", {})
        add(WAREHOUSE, "Table", "Fact", "select id, amount from {Landed}", protected)
        add(WAREHOUSE, "Table", "Total", "select id, amount * 2 as amount from {Fact}", kept)
        add(WAREHOUSE, "View", "Top", "select id, amount from {Total} where id > 1", {})
        sides = "select id from {Fact};\nselect id from {Total}"
        add(f"{WAREHOUSE}/tests", "Test", "FactCheck", sides, keyed)

    def _write_shortcuts(self):
        landed = {
            f"{WAREHOUSE}/{names['Landed']}": f"{LAKEHOUSE}/Tables/{names['Clean']}"
            for names in self.groups
        }
        self._write(f"{WAREHOUSE}/shortcuts.yml", yaml.safe_dump({"logical": landed}))
        lines = ["from weaver import Shortcut"]
        for names in self.groups:
            variable = names["Returned"].replace(".", "__")
            source = f"{WAREHOUSE}/{names['Total']}"
            lines.append(f'{variable} = Shortcut("table", "logical", "{source}")')
        self._write(f"{LAKEHOUSE}/shortcuts.py", "\n".join(lines))

    def _write_document(self, folder, kind, name, body, keys):
        header = {f"{kind} ID": name, "Description": "Generated."}
        if kind in ("Table", "View"):
            header["Lineage"] = "Generated."
        text = yaml.safe_dump(header | keys, sort_keys=False)
        self._write(f"{folder}/{name}.sql", f"/*\n{text}*/\n{body};\n")

    def _write(self, path, text):
        file = self.folder / path
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_text(text, encoding="utf-8")
