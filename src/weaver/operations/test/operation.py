"""Test: evaluate Tests and Assumptions, installed or from their files, or check foreign keys."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

from weaver.errors import CommandError, Fault
from weaver.interfaces.locks import Clock
from weaver.interfaces.node_reports import format_instant, format_now
from weaver.interfaces.validation_reports import ValidationNodeReport
from weaver.model.statuses import summarise_validations
from weaver.operations.alerts.watching import watch_for_alerts
from weaver.operations.common.arguments import FilePath, Selector, to_text_list
from weaver.operations.common.context import resolve_context
from weaver.operations.common.project_sources import locate_source
from weaver.operations.common.scheduler import check_concurrency
from weaver.operations.common.selection import list_item_objects, parse_items, select_items
from weaver.operations.common.session import Session, resolve_workflow_id
from weaver.operations.common.workspace_access import open_estate, open_workspace
from weaver.operations.test.plan import filter_tasks, plan_foreign_keys, plan_validations
from weaver.operations.test.report import ValidationRunReport
from weaver.operations.test.run import RunSettings, run_tasks
from weaver.operations.unit.report import UnitTestReport
from weaver.project.config.variables import VariableOverrides
from weaver.util.disk_errors import translate_disk_errors


@watch_for_alerts
@translate_disk_errors()
def test(
    items: Selector = None,
    *,
    names: Selector = None,
    files: FilePath | Sequence[FilePath] | None = None,
    source: FilePath | None = None,
    dry_run: bool = False,
    full: bool = False,
    stale: bool = False,
    foreign_keys: bool = False,
    unit: bool = False,
    record: str | None = None,
    variables: VariableOverrides = None,
    concurrency: int | None = None,
    workspace: str | None = None,
    catalogue: Selector = None,
    environment: str | None = None,
    workspace_config: FilePath | None = None,
    session: Session | None = None,
) -> ValidationRunReport | UnitTestReport:
    """Evaluate Tests and Assumptions. Findings are returned, not raised.

    With `files` or no catalogue, nothing is recorded.

    With `full`, each is evaluated even where nothing that it reads has changed.

    With `foreign_keys`, the declared foreign keys are checked instead of the validations.

    With `unit`, the unit tests run instead, in a throwaway workspace. `record` names a Table or a
    View, for which a first one is written from real rows.
    """
    check_concurrency(concurrency)
    patterns = to_text_list(names)
    paths = to_text_list(files)
    if unit:
        from weaver.operations.common.project_configuration import find_project_configuration
        from weaver.operations.test.unit import refuse_options, run_or_record

        refuse_options("--unit", {"--stale": stale, "--foreign-keys": foreign_keys})
        found = find_project_configuration(source, workspace_config, workspace, session, variables)
        chosen = to_text_list(items), patterns, paths, record
        return run_or_record(found, source, *chosen, dry_run=dry_run, concurrency=concurrency)
    if record is not None:
        raise CommandError(Fault("--record writes a unit test", "Add --unit."))
    # Only a run from files needs one catalogue. Any other may join several.
    sole_catalogue = catalogue if paths else None
    context = resolve_context(
        workspace, sole_catalogue, environment, workspace_config, session, variables
    )
    settings = RunSettings(
        limits=context.workspace.execution.run,
        concurrency=concurrency,
        is_dry_run=dry_run,
        with_rows=bool(patterns or paths),
        is_full=bool(full),
    )

    if paths or not (context.workspace.catalogue or to_text_list(catalogue)):
        from weaver.operations.test.validation_files import plan_file_validations

        _refuse_catalogue_options(stale, foreign_keys)
        source = locate_source(context.workspace, source)
        locks = context.platform.locks
        started_at = format_instant(locks.now())
        with open_workspace(context) as context:
            tasks = plan_file_validations(context, source, parse_items(items, source), paths)
            settings = replace(settings, concurrency=concurrency or 1)
            nodes = run_tasks(filter_tasks(tasks, patterns), settings, locks)
        return _make_report(nodes, None, started_at, locks)

    with open_estate(
        workspace,
        catalogue,
        environment,
        workspace_config,
        session,
        writes=not dry_run,
        variables=variables,
    ) as estate:
        started_at = format_now(estate.locks)
        estate.refuse_unreadable()
        estate.check_collations()
        objects = list_item_objects(estate, select_items(estate, items))
        if foreign_keys:
            tasks = plan_foreign_keys(estate, objects, patterns, only_stale=stale)
        else:
            tasks = plan_validations(estate, objects, patterns, only_stale=stale)
        workflow_id = resolve_workflow_id(estate.locks)
        nodes = run_tasks(tasks, replace(settings, workflow_id=workflow_id), estate.locks)
    return _make_report(nodes, None if dry_run else workflow_id, started_at, estate.locks)


test.__test__ = False  # type: ignore[attr-defined]  # pytest must not collect it


def _refuse_catalogue_options(stale: bool, foreign_keys: bool) -> None:
    remedy = "Leave out --file, and give a catalogue."
    if stale:
        cause = "--stale chooses among installed validations, by what the catalogue records"
        raise CommandError(Fault(cause, remedy))
    if foreign_keys:
        cause = "--foreign-keys checks the keys that Build recorded in a catalogue"
        raise CommandError(Fault(cause, remedy))


def _make_report(
    nodes: Sequence[ValidationNodeReport],
    workflow_id: str | None,
    started_at: str | None,
    clock: Clock,
) -> ValidationRunReport:
    status = summarise_validations({node.status for node in nodes})
    return ValidationRunReport(status, tuple(nodes), workflow_id, started_at, format_now(clock))
