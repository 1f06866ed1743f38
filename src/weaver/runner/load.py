"""Load one object: lock it, find where it starts from, run its document, and record the outcome.

If nothing that it reads has changed, its document does not run, and no engine is imported.
A preview takes the same steps, but takes no lock and records nothing.
"""

from __future__ import annotations

from dataclasses import replace
from datetime import datetime

from weaver.catalogue.installed import (
    InstalledObject,
    read_certified,
)
from weaver.errors import Fault, LoadError
from weaver.incremental.choice import Unchanged
from weaver.incremental.inputs.code import ModuleDigests
from weaver.interfaces.load_options import LoadOptions
from weaver.interfaces.locks import Clock
from weaver.interfaces.node_reports import LoadResult
from weaver.local_catalogue.catalogue import LocalCatalogue
from weaver.masking.logs import get_logger
from weaver.model.bookmarks import Bookmark
from weaver.model.load_methods import LoadMethod
from weaver.recording.loads import report_invalid
from weaver.runner import load_steps, recording, recovery
from weaver.runner.documents import DocumentRunner
from weaver.runner.installed_code import check_runnable
from weaver.runner.load_request import LoadRequest, report_outcome
from weaver.runner.load_steps import ObjectLoadResult
from weaver.runner.policy import LoadPolicy
from weaver.runner.skipping import LoadInputs
from weaver.runner.sources.load_sources import LoadSourceResolver
from weaver.runner.sources.readiness import ReadinessChecker
from weaver.runner.starting_point import find_starting_point
from weaver.storage.workspace import object_locks
from weaver.storage.workspace.bookmarks import forget_inputs
from weaver.storage.workspace.locations import Target

_log = get_logger(__name__)


def load_object(
    catalogue: LocalCatalogue,
    planned: InstalledObject,
    workflow_id: str,
    options: LoadOptions,
    document_runner: DocumentRunner | None = None,
    modules: ModuleDigests | None = None,
) -> ObjectLoadResult:
    """Load a Table or Folder. T-SQL needs no `document_runner`: its code is in the catalogue.

    Any other code can be skipped only if it is the installed code, of which `modules` tells.
    """
    target = _open_target(catalogue, planned, options)
    request = LoadRequest(
        catalogue, planned, target, workflow_id, options, document_runner, modules
    )
    result = _load_and_record(request)
    assert result
    return result


def skip_if_unchanged(
    catalogue: LocalCatalogue,
    planned: InstalledObject,
    workflow_id: str,
    options: LoadOptions,
    modules: ModuleDigests,
) -> ObjectLoadResult | None:
    """Load a Lakehouse's object if that needs no code to run. Otherwise return None."""
    target = _open_target(catalogue, planned, options)
    request = LoadRequest(catalogue, planned, target, workflow_id, options, None, modules)
    return _load_and_record(replace(request, only_if_unchanged=True))


def _open_target(
    catalogue: LocalCatalogue, planned: InstalledObject, options: LoadOptions
) -> Target:
    storage = catalogue.target.storage.with_command(is_preview=options.preview)
    target = storage.target(planned.target)
    load_steps.refuse_if_borrowed(planned, target.address)
    return target


def _load_and_record(request: LoadRequest) -> ObjectLoadResult | None:
    catalogue = request.catalogue
    planned = request.planned
    options = request.options
    if options.preview:
        return _run_load(request)

    with object_locks.lock_for_write(request.location):
        recovery.recover_load(catalogue, planned.id)
        try:
            result = _rehearse_reload(request) or _run_load(request)
        except KeyboardInterrupt:
            recovery.recover_load(catalogue, planned.id, recovery.INTERRUPTED)
            raise
        if result is None:
            return None
        if result.node.method and not result.inputs:
            forget_inputs(request.location)
        return load_steps.record_result(catalogue, planned, request.workflow_id, options, result)


def _rehearse_reload(request: LoadRequest) -> ObjectLoadResult | None:
    """Try a gated Table's reload while it still has its rows. Return the result if that fails."""
    options = request.options
    if not (options.reload and request.planned.gated_by):
        return None
    result = _run_load(replace(request, options=replace(options, is_rehearsal=True)))
    return None if result is None or result.node.status.is_completed else result


def _run_load(request: LoadRequest) -> ObjectLoadResult | None:
    """Take every step between the lock and the record."""
    catalogue = request.catalogue
    options = request.options
    # A Build may have replaced the object since this load was planned.
    installed = read_certified(catalogue, request.planned.id)
    fault = _check_installed(request, installed)
    if fault or not installed:
        return ObjectLoadResult(report_invalid(request.planned, fault), LoadError(str(fault)))

    # Taken before any source is opened: see `object_locks.commit_window`.
    began = request.clock.now()
    installed, bookmark = find_starting_point(catalogue, installed, options, began)
    _log.debug("%s starts from the bookmark %s", installed.id, bookmark.instant)
    policy = _make_policy(request, installed, bookmark, began)
    result = _stop_before_running(policy, request.clock)
    result = result or _load_what_changed(request, policy, bookmark)
    if result is None:
        return None
    return replace(result, pending_definition=installed.pending_definition)


def _load_what_changed(
    request: LoadRequest, policy: LoadPolicy, bookmark: Bookmark
) -> ObjectLoadResult | None:
    """Compare the load's inputs with those of the last, and run its code unless they are equal."""
    inputs = LoadInputs(
        request.catalogue, request.location, policy, bookmark.inputs, request.modules
    )
    choice = inputs.choose()
    _log.debug("%s: %s", policy.installed.id, type(choice).__name__)
    if isinstance(choice, Unchanged):
        outcome = replace(policy, method=LoadMethod.UNCHANGED).make_outcome(LoadResult(True), 0)
        return replace(report_outcome(request, policy, outcome), inputs=inputs.record_skip())
    if refusal := policy.sources.refusal:  # It has waited for a source in vain.
        node = recording.report_blocked_while_running(
            policy.installed, refusal, policy.began, request.clock
        )
        return ObjectLoadResult(node, LoadError(node.messages[0].message, result=node.result))
    if request.only_if_unchanged:
        return None
    from weaver.runner.document_load import run_document  # It brings DuckDB.

    return run_document(request, replace(policy, choice=choice), bookmark, inputs)


def _check_installed(request: LoadRequest, installed: InstalledObject | None) -> Fault | None:
    """Return the reason, if there is one, that the planned object is not there to be loaded."""
    fault = load_steps.check_still_installed(request.planned, installed)
    if fault or not installed:
        return fault
    return check_runnable(request.target, installed)


def _make_policy(
    request: LoadRequest, installed: InstalledObject, bookmark: Bookmark, began: datetime
) -> LoadPolicy:
    """Decide what kind of load this is, and what its code will see. No source is opened yet."""
    catalogue = request.catalogue
    options = request.options
    is_afresh = load_steps.is_starting_afresh(installed, bookmark.instant)
    readiness = ReadinessChecker(catalogue, installed, options, is_starting_afresh=is_afresh)
    since = options.since or bookmark.instant
    sources = LoadSourceResolver(catalogue, installed, readiness, options, since)
    if not options.since:
        sources.last_read = bookmark.versions_read
    return LoadPolicy(installed, options, began, bookmark.instant, sources, readiness)


def _stop_before_running(policy: LoadPolicy, clock: Clock) -> ObjectLoadResult | None:
    """Return the result of a load that is skipped, refused or blocked before its code runs."""
    installed = policy.installed
    if load_steps.is_static_skip(installed, policy.options, policy.bookmark):
        return ObjectLoadResult(load_steps.report_static_skip(installed, policy.began, clock))
    if refusal := load_steps.refuse_obstructed_load(installed, policy.options, policy.began, clock):
        return refusal
    if blocked := policy.readiness.report_if_blocked():
        return ObjectLoadResult(blocked, LoadError(blocked.messages[0].message))
    return None
