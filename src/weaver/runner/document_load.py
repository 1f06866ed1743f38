"""Run an object's document, load what it returns, and report how that went."""

from __future__ import annotations

from dataclasses import replace
from datetime import datetime
from functools import partial

from weaver.catalogue.attempts import begin_attempt
from weaver.catalogue.installed import read_installed
from weaver.engines.duckdb.engine import DuckDBEngine
from weaver.errors import LoadError, OutcomeUnknown
from weaver.interfaces.load_options import LoadOutcome
from weaver.masking.logs import get_logger
from weaver.model.bookmarks import Bookmark
from weaver.runner import recovery
from weaver.runner.documents import DocumentRunner, LoadContext, TsqlDocumentRunner
from weaver.runner.failures import report_failure
from weaver.runner.load_request import LoadRequest, attach_variables, report_outcome
from weaver.runner.load_steps import ObjectLoadResult
from weaver.runner.policy import LoadPolicy
from weaver.runner.skipping import LoadInputs
from weaver.runner.sources.checked_sources import CheckedDocumentRunner
from weaver.runner.starting_point import find_held_since
from weaver.runner.table import load as table_load
from weaver.storage.workspace.bookmarks import find_last_row_change_time

_log = get_logger(__name__)


def run_document(
    request: LoadRequest, policy: LoadPolicy, bookmark: Bookmark, inputs: LoadInputs
) -> ObjectLoadResult:
    """Run the object's code, load what it returns, and report how that went."""
    _note_attempt(request, policy.began)
    installed = policy.installed
    sources = policy.sources
    target = request.target
    if installed.gated_by:
        from weaver.runner.gates.gatekeeper import Gatekeeper

        gatekeeper = Gatekeeper(request.catalogue, request.options, request.document_runner)
        policy = replace(policy, gatekeeper=gatekeeper)
        storage = target.storage.with_command(gated_table_key=request.location.key)
        target = replace(target, storage=storage)
    runner = request.document_runner
    if runner is None:
        assert inputs.code
        runner = TsqlDocumentRunner(inputs.code)
    try:
        with DuckDBEngine(request.target.storage.cancellation) as duck:
            context = LoadContext(installed, target, sources, duck)
            sources.held_since = find_held_since(
                request.catalogue, context, bookmark, request.options
            )
            checked_runner = CheckedDocumentRunner(runner, sources)
            load = partial(_load_contents, request, context, checked_runner, policy)
            outcome = policy.gatekeeper.guard(context, load) if policy.gatekeeper else load()
    except (KeyboardInterrupt, OutcomeUnknown):
        raise  # The note that it began stays, and its record is completed from what is stored.
    except BaseException as raised:
        return _report_error(request, policy, runner, sources.refusal or raised)

    result = replace(report_outcome(request, policy, outcome), inputs=inputs.record_run(outcome))
    if outcome.result.rows_moved or request.options.preview:
        return result
    # A setup statement or another tool may have changed rows that this load did not count.
    return replace(result, rows_changed=find_last_row_change_time(request.location))


def _note_attempt(request: LoadRequest, began: datetime) -> None:
    """Note in the catalogue that the load has begun, so that `recovery` finds it if it dies."""
    options = request.options
    if options.preview:
        return
    begin_attempt(
        request.catalogue,
        request.planned.id,
        request.workflow_id,
        began,
        options.reload,
        request.target.storage.variables,
        options.since,
    )


def _load_contents(
    request: LoadRequest, context: LoadContext, runner: DocumentRunner, policy: LoadPolicy
) -> LoadOutcome:
    """Empty the object if this is a reload, and then load it as a Table or as a Folder."""
    if context.installed.rules.history and not request.options.preview:
        from weaver.engines.tables.companions import update_history

        # Another tool may have changed the Table, and this load may find nothing to commit.
        update_history(request.location, is_wanted=True)
    if request.options.reload:
        from weaver.runner.reload import start_reload

        emptied_count = start_reload(request.catalogue, context, policy, request.workflow_id)
        policy = replace(policy, emptied_count=emptied_count)
    if context.installed.kind == "Folder":
        from weaver.runner.folder import load_folder

        return load_folder(context, runner, policy, lambda name: _is_declared(request, name))
    return table_load.load_table(context, runner, policy)


def _is_declared(request: LoadRequest, name: str) -> bool:
    """Tell whether the project has an object of this name beside the one that is loading."""
    wanted = str(replace(request.planned.id, name=name)).casefold()
    return any(str(id).casefold() == wanted for id in read_installed(request.catalogue))


def _report_error(
    request: LoadRequest, policy: LoadPolicy, runner: DocumentRunner, raised: BaseException
) -> ObjectLoadResult:
    """Report a load that raised an error. It has still succeeded if it got as far as its commit."""
    installed = policy.installed
    is_refusal = isinstance(raised, LoadError) and raised.result and raised.result.is_refusal
    if not is_refusal:  # A gate's refusal may quote rows, and its traceback explains nothing.
        _log.debug("The load of %s raised an error", installed.id, exc_info=raised)
    if not request.options.preview:
        # A Folder's change is certain once it has a journal, and any error may follow a commit.
        committed = recovery.find_committed_load(request.catalogue, installed, policy.began)
        if committed:
            return ObjectLoadResult(committed)
    node, error = report_failure(installed, request.location, runner.root, raised, policy.began)
    if policy.gatekeeper:
        node = replace(node, gates=policy.gatekeeper.verdicts)
    node = replace(node, method=policy.latest.method, reason=policy.latest.reason)
    return ObjectLoadResult(attach_variables(node, policy.sources), error)
