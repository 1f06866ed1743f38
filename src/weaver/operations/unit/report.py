"""What happened in one run of unit tests."""

from __future__ import annotations

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Literal

from weaver.model.statuses import ValidationStatus, summarise_validations
from weaver.operations.common.result import Result
from weaver.util.formatting import to_json_value


@dataclass(frozen=True)
class RowDifference:
    """One row that is not as expected. A row that is only on one side has None on the other."""

    expected: Mapping[str, Any] | None
    actual: Mapping[str, Any] | None

    @property
    def kind(self) -> Literal["missing", "unexpected", "changed"]:
        if self.actual is None:
            return "missing"
        return "unexpected" if self.expected is None else "changed"


@dataclass(frozen=True)
class Difference(Result):
    """How one thing that a load left differs from what the test expects."""

    subject: str
    """`rows`, `rejects`, `history`, `counts`, or the `violations` that a gate found."""
    columns: Sequence[str]
    rows: Sequence[RowDifference]

    def to_mapping(self) -> dict[str, Any]:
        rows = [
            {
                "kind": row.kind,
                "expected": to_json_value(row.expected),
                "actual": to_json_value(row.actual),
            }
            for row in self.rows
        ]
        return {"subject": self.subject, "columns": list(self.columns), "rows": rows}


@dataclass(frozen=True)
class UnitTestResult(Result):
    name: str
    model: str
    """The identity of the Table or View."""
    path: str
    line: int
    status: ValidationStatus
    failed_load: int | None = None
    """In a test of several loads, the one at which it stopped, counted from 1."""
    messages: tuple[str, ...] = ()
    differences: tuple[Difference, ...] = ()
    seconds: float = 0.0


@dataclass(frozen=True)
class UnitTestReport(Result):
    tests: tuple[UnitTestResult, ...] = ()
    warnings: tuple[str, ...] = ()
    recorded: str | None = None
    """The file that `record` wrote."""

    @property
    def status(self) -> ValidationStatus:
        return summarise_validations({test.status for test in self.tests})

    @property
    def succeeded(self) -> bool:
        return not self.status.is_failure

    def totals(self) -> dict[str, int]:
        statuses = Counter(test.status for test in self.tests)
        return {
            "planned": len(self.tests),
            "passed": statuses[ValidationStatus.PASSED],
            "failed": statuses[ValidationStatus.FAILED],
            "invalid": statuses[ValidationStatus.INVALID],
        }

    def to_mapping(self) -> dict[str, Any]:
        return {"status": self.status.value, **super().to_mapping(), "totals": self.totals()}
