"""Evaluate a Table's gating Assumptions on what its load would publish.

The load writes its files as it always does. Just before the commit, each Assumption is run on the
table that those files would make. So it sees the very rows, times and identities that will be
published, no row is written twice, and a refusal has only files to delete.
"""

from __future__ import annotations

from collections.abc import Callable, Mapping
from contextlib import ExitStack
from dataclasses import replace
from functools import partial
from typing import Any

from weaver.catalogue.installed import InstalledObject, read_certified, read_code
from weaver.engines.duckdb.engine import DuckDBEngine
from weaver.engines.sources.resolver import PREVIEW_WRITE_REASON, CandidateSource
from weaver.errors import Fault, LoadError, OutcomeUnknown
from weaver.interfaces.barriers import SourceNotVisible
from weaver.interfaces.load_options import LoadOptions, LoadOutcome, refusal_error
from weaver.interfaces.node_reports import LoadResult, Preview
from weaver.interfaces.validation_reports import AssumptionResult
from weaver.local_catalogue.catalogue import LocalCatalogue
from weaver.model.gate_verdicts import BROKEN_GATE, GateVerdict, describe_refusal
from weaver.model.load_evidence import name_violation_suffix
from weaver.model.statuses import ValidationStatus
from weaver.recording.validation_reports import report_result
from weaver.runner.documents import (
    DocumentRunner,
    LoadContext,
    TsqlDocumentRunner,
    to_document_error,
)
from weaver.runner.evidence_tables import location_of, remove_violation_tables
from weaver.runner.gates.gate_sources import GateSourceResolver
from weaver.runner.gates.violations import Violations, evaluate_violations
from weaver.runner.installed_code import check_runnable
from weaver.runner.sources.declared_reads import walk_gate_reads
from weaver.runner.sources.readiness import GateReadinessChecker, SourceNotLoaded
from weaver.storage.delta.log import Snapshot, read_snapshot


class _GateShut(Exception):
    """Drops the commit. The refusal is raised once the evidence has been written."""

    def __init__(self, counts: LoadResult):
        self.counts = counts


class Gatekeeper:
    """The gates of one load. It is the `CommitInspector` of that load's writer."""

    _context: LoadContext
    _gates: list[InstalledObject]

    def __init__(
        self, catalogue: LocalCatalogue, options: LoadOptions, python_runner: DocumentRunner | None
    ):
        self.drops_commit = options.drops_commit
        self.verdicts: tuple[GateVerdict, ...] = ()
        self._catalogue = catalogue
        self._options = options
        self._python_runner = python_runner
        self._violations: list[Violations] = []

    def guard(self, context: LoadContext, load: Callable[[], LoadOutcome]) -> LoadOutcome:
        """Run the load, and return its outcome with the verdicts. Raise if a gate refuses it."""
        self._context = context
        self._gates = self._read_gates()
        self._open_declared_sources()
        try:
            outcome = load()
            if not (self.verdicts or outcome.refusal):
                # With nothing to commit, the rows are the same. A gate may not be.
                self.inspect_table(self._read_unchanged_table(), {"rows": outcome.result.as_row()})
        except _GateShut as shut:
            self._write_evidence()
            refusal = describe_refusal(self.verdicts)
            assert refusal
            raise refusal_error(refusal, shut.counts) from None
        outcome = replace(outcome, gates=self.verdicts)
        if self._options.preview:
            return self._add_to_preview(outcome)
        self._write_evidence()
        return outcome

    def inspect_table(self, table: Snapshot, metadata: Mapping[str, Any]) -> Mapping[str, Any]:
        """Evaluate every gate on this table. Outside a preview, raise if any of them fails."""
        candidate = CandidateSource(self._context.location, table.fields, table)
        self._violations = [self._evaluate(gate, candidate) for gate in self._gates]
        self.verdicts = self._judge_violations()
        if describe_refusal(self.verdicts) and not self._options.preview:
            counts = LoadResult.from_row(metadata["rows"])
            raise _GateShut(LoadResult(False, counts.rows_read, rows_rejected=counts.rows_rejected))
        return {"gates": [verdict.to_mapping() for verdict in self.verdicts]}

    def _read_gates(self) -> list[InstalledObject]:
        """Return the gates' records. A load never goes ahead without one that it should have."""
        gates = []
        for id in self._context.installed.gated_by:
            gate = read_certified(self._catalogue, id)
            if gate is None or check_runnable(self._context.target, gate):
                raise LoadError(Fault(f"its gate {id.label} is not installed", "Run weaver build."))
            gates.append(gate)
        return gates

    def _open_declared_sources(self) -> None:
        """Open them before the commit window, or two Tables that share a gate could deadlock."""
        storage = self._context.target.storage
        read_record = partial(read_certified, self._catalogue)
        for record in walk_gate_reads(self._context.installed, read_record):
            if record.kind == "Table":
                location = storage.target(record.target).location_of(record.id)
                self._context.sources.open_pinned(location.resolve())

    def _read_unchanged_table(self) -> Snapshot:
        table = read_snapshot(self._context.location.path)
        if self._options.pretends_to_empty:  # A real reload would have emptied it.
            return replace(table, files=(), is_published=False)
        return table

    def _evaluate(self, gate: InstalledObject, candidate: CandidateSource) -> Violations:
        load = self._context
        readiness = GateReadinessChecker(self._catalogue, load.installed, self._options)
        sources = GateSourceResolver(load.sources, readiness, candidate)
        # What a gate wrote would be published, and could be made from rows that are not.
        target = replace(load.target, storage=load.target.storage.with_command(is_preview=True))
        runner = self._python_runner or TsqlDocumentRunner(read_code(self._catalogue, gate.id))
        try:
            with ExitStack() as resources:
                duck = resources.enter_context(DuckDBEngine(target.storage.cancellation))
                with sources.check_reads():
                    frames = runner.run_queries(LoadContext(gate, target, sources, duck))
                violations = evaluate_violations(gate, frames, duck)
                load.duck.exit_stack.push(resources.pop_all())  # The evidence is yet to be written.
                return violations
        except (KeyboardInterrupt, OutcomeUnknown):
            raise
        except BaseException as raised:
            error = sources.refusal or raised
            if isinstance(error, SourceNotLoaded | SourceNotVisible):
                raise error from None
            self.verdicts = (GateVerdict(str(gate.id), ValidationStatus.INVALID),)
            raise _broken_gate_error(gate, error, runner) from error

    def _judge_violations(self) -> tuple[GateVerdict, ...]:
        """Return the verdicts. Of a load that is refused, only what refused it is kept."""
        statuses = [
            report_result(gate, AssumptionResult(violations.count)).status
            for gate, violations in zip(self._gates, self._violations, strict=True)
        ]
        is_refused = ValidationStatus.FAILED in statuses
        kept_status = ValidationStatus.FAILED if is_refused else ValidationStatus.WARNING
        verdicts = []
        for index, (gate, status) in enumerate(zip(self._gates, statuses, strict=True)):
            evidence = None
            if status == kept_status and not self._options.preview:
                evidence = str(location_of(self._context.location, name_violation_suffix(index)))
            count = self._violations[index].count
            verdicts.append(GateVerdict(str(gate.id), status, count, evidence))
        return tuple(verdicts)

    def _write_evidence(self) -> None:
        table = self._context.location
        remove_violation_tables(table)
        for index, verdict in enumerate(self.verdicts):
            if verdict.evidence:
                location = location_of(table, name_violation_suffix(index))
                self._violations[index].write_table(location)

    def _add_to_preview(self, outcome: LoadOutcome) -> LoadOutcome:
        preview = outcome.preview or Preview()
        samples = list(preview.samples)
        for gate, violations in zip(self._gates, self._violations, strict=False):
            samples += violations.list_samples(gate.id.label)
        refusal = outcome.refusal or describe_refusal(self.verdicts)
        return replace(outcome, preview=replace(preview, samples=tuple(samples)), refusal=refusal)


def _broken_gate_error(
    gate: InstalledObject, error: BaseException, runner: DocumentRunner
) -> LoadError:
    fault = to_document_error(error, gate.path, str(gate.id.item), runner.root).faults[0]
    if PREVIEW_WRITE_REASON in fault.cause:
        cause = fault.cause.replace(PREVIEW_WRITE_REASON, "a gate only reads")
        fault = replace(fault, cause=cause, remedy="Use a temporary table.")
    cause = BROKEN_GATE.format(gate=gate.id.label) + str(replace(fault, remedy=""))
    return LoadError(Fault(cause, fault.remedy))
