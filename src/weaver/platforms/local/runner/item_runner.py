"""Running a local target's code: T-SQL in this process, and a Lakehouse's in a worker."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace
from datetime import datetime
from functools import partial
from typing import TYPE_CHECKING

from weaver.catalogue.installed import InstalledObject
from weaver.catalogue.repository import Catalogue
from weaver.errors import Fault, OutcomeUnknown, WeaverError
from weaver.interfaces.item_runner import ItemRunner
from weaver.interfaces.load_options import LoadOptions
from weaver.interfaces.load_rules import explain_forced_load
from weaver.interfaces.node_reports import LoadNodeReport
from weaver.interfaces.run_order import RunOrder
from weaver.local_catalogue.catalogue import LocalCatalogue, as_local
from weaver.model.addresses import ObjectAddress
from weaver.recording import loads
from weaver.runner.documents import to_document_error
from weaver.runner.installed_code import check_runnable
from weaver.runner.load import load_object, skip_if_unchanged
from weaver.runner.recording import report_failed
from weaver.runner.recovery import recover_load
from weaver.runner.skipping import has_repeatable_record
from weaver.runner.sources.readiness import ReadinessChecker
from weaver.storage.workspace import object_locks
from weaver.storage.workspace.locations import Target

if TYPE_CHECKING:
    from pyspark.sql.connect.session import SparkSession

    from weaver.interfaces.run_requests import (
        DraftModules,
        EvidenceSample,
        ForeignKeyCheck,
        Rejects,
        Script,
        ScriptOutput,
        Validation,
    )
    from weaver.interfaces.validation_reports import ValidationNodeReport
    from weaver.platforms.local.runner.lakehouse_code import LakehouseCode

_COMMAND_PATH = "<command>"


class LocalItemRunner(ItemRunner):
    """What a T-SQL load does not need is imported where it is used, to keep start-up short."""

    def __init__(self, target: Target, get_lakehouse_code: Callable[[], LakehouseCode]):
        self._target = target
        self._get_lakehouse_code = get_lakehouse_code

    def prepare(self, modules: DraftModules | None = None) -> None:
        if self._target.item.is_lakehouse:
            self._get_lakehouse_code().start_worker(self._target, modules)

    def check_installed(self, installed: InstalledObject) -> Fault | None:
        if not installed.is_model:
            return check_runnable(self._target, installed)
        from weaver.runner.refresh import check_deployed

        return check_deployed(self._target, installed)

    def load(
        self,
        catalogue: Catalogue,
        installed: InstalledObject,
        workflow_id: str,
        options: LoadOptions,
    ) -> LoadNodeReport:
        if installed.language == "tsql":
            return load_object(as_local(catalogue), installed, workflow_id, options).node
        request = as_local(catalogue), installed, workflow_id, options
        return self._skip_without_worker(*request) or self._load_in_worker(*request)

    def refresh_model(
        self, catalogue: Catalogue | None, installed: InstalledObject, workflow_id: str = ""
    ) -> LoadNodeReport:
        from weaver.runner.refresh import frame_model, refresh_model

        local_catalogue = as_local(catalogue) if catalogue else None
        refresh = partial(frame_model, installed, self._target)
        return refresh_model(local_catalogue, installed, self._target, workflow_id, refresh)

    def check_sources(
        self, catalogue: Catalogue, installed: InstalledObject, order: RunOrder
    ) -> LoadNodeReport | None:
        options = LoadOptions(preview=True, order=order)
        return ReadinessChecker(as_local(catalogue), installed, options).report_if_blocked()

    def count_protected_rows(self, installed: InstalledObject) -> int:
        from weaver.runner.reload import count_protected_rows

        return count_protected_rows(installed, self._target)

    def read_rejects(self, address: ObjectAddress, max_rows: int) -> Rejects | None:
        from weaver.platforms.local.runner.evidence import read_rejects

        return read_rejects(self._target.storage.location_at(address), max_rows)

    def read_evidence(self, address: ObjectAddress, max_rows: int) -> EvidenceSample | None:
        from weaver.platforms.local.runner.evidence import read_evidence

        return read_evidence(self._target.storage.location_at(address), max_rows)

    def validate(
        self, catalogue: Catalogue | None, validation: Validation, *, with_rows: bool
    ) -> ValidationNodeReport:
        from weaver.runner.tsql_validations import run_tsql_validation
        from weaver.runner.validation_skipping import make_recorder, validate_unless_unchanged

        installed = validation.installed
        last_run = validation.last_run
        if validation.tsql:
            node, _ = run_tsql_validation(
                installed, validation.tsql, self._target, last_run, with_rows=with_rows
            )
            return node
        modules = {} if last_run.forced else self._get_lakehouse_code().digest_modules(self._target)
        recorder = make_recorder(installed, modules, self._target, last_run.inputs)
        evaluate = partial(self._validate_in_worker, catalogue, validation, with_rows)
        return validate_unless_unchanged(
            installed, recorder, last_run, evaluate, with_rows=with_rows
        )

    def check_foreign_key(self, check: ForeignKeyCheck, *, with_rows: bool) -> ValidationNodeReport:
        from weaver.runner.validation_skipping import check_key_unless_unchanged

        return check_key_unless_unchanged(self._target.storage, check, with_rows)

    def execute(self, script: Script) -> ScriptOutput:
        try:
            return self._run_script(script)
        except Exception as error:
            names_file = isinstance(error, WeaverError) and any(f.path for f in error.faults)
            # After OutcomeUnknown the statement may well have succeeded, so it stays as it is.
            if names_file or type(error) is OutcomeUnknown:
                raise
            raise to_document_error(error, script.path, str(self._target), None) from error

    def open_spark(self) -> SparkSession:
        from weaver.engines.spark.session import open_session

        session: SparkSession = open_session(self._target)
        return session

    def list_names(self) -> list[tuple[str, str]]:
        names = []
        for schema in self._target.list_schemas():
            for location in schema.resolve().list_objects():
                names.append((schema.schema, location.name))
        return [*names, *self._target.list_procedures()]

    def _run_script(self, script: Script) -> ScriptOutput:
        from weaver.interfaces.run_requests import ScriptOutput
        from weaver.platforms.local.runner import scripts

        if script.engine == "tsql":
            return scripts.run_tsql_script(self._target, script)
        if script.engine == "spark-sql":
            output: ScriptOutput = self._get_lakehouse_code().run_with_spark(
                self._target, scripts.run_spark_script, self._target, script
            )
            return output
        request = self._target, script.text, script.path or _COMMAND_PATH
        printed = self._get_lakehouse_code().call(self._target, None, "execute", *request)
        return ScriptOutput(printed=printed)

    def _skip_without_worker(
        self,
        catalogue: LocalCatalogue,
        installed: InstalledObject,
        workflow_id: str,
        options: LoadOptions,
    ) -> LoadNodeReport | None:
        """Report a load that has nothing to do. A worker takes over a second to start.

        The worker compares the inputs of any other load again. The object is not locked in
        between, and the versions that the load reads must be the very ones that it compared.
        """
        if explain_forced_load(installed, options):
            return None
        if not has_repeatable_record(self._target.location_of(installed.id)):
            return None
        modules = self._get_lakehouse_code().digest_modules(self._target)
        result = skip_if_unchanged(catalogue, installed, workflow_id, options, modules)
        return result.node if result else None

    def _load_in_worker(
        self,
        catalogue: LocalCatalogue,
        installed: InstalledObject,
        workflow_id: str,
        options: LoadOptions,
    ) -> LoadNodeReport:
        from weaver.platforms.local.worker_process import WorkerLost

        began = self._target.storage.locks.estimate()
        request = catalogue.target, installed, workflow_id, options
        try:
            node: LoadNodeReport = self._get_lakehouse_code().call(
                self._target, None, "load", *request
            )
        except WorkerLost as error:
            return self._settle_lost_load(catalogue, installed, workflow_id, options, began, error)
        return node

    def _settle_lost_load(
        self,
        catalogue: LocalCatalogue,
        installed: InstalledObject,
        workflow_id: str,
        options: LoadOptions,
        began: datetime,
        error: WeaverError,
    ) -> LoadNodeReport:
        """Find out how far a load got before its worker ended, and record that."""
        is_cancelled = self._target.storage.cancellation.is_cancelled
        cause = "the load was interrupted" if is_cancelled else error.message
        text = f"{installed.path}: {cause}"
        clock = self._target.storage.locks
        failure = report_failed(installed, loads.EXCEPTION_CODE, text, began, clock)
        if options.preview:
            return failure
        with object_locks.lock_for_write(self._target.location_of(installed.id)):
            if recovered := recover_load(catalogue, installed.id, cause):
                return recovered
            if not is_cancelled:
                loads.record_load(catalogue, installed, workflow_id, failure, reload=options.reload)
        return failure

    def _validate_in_worker(
        self, catalogue: Catalogue | None, validation: Validation, with_rows: bool
    ) -> ValidationNodeReport:
        from weaver.platforms.local.worker_process import WorkerLost
        from weaver.recording import validations

        installed = validation.installed
        warehouse = as_local(catalogue).target if catalogue and catalogue.exists else None
        request = warehouse, self._target, installed, with_rows
        try:
            node: ValidationNodeReport = self._get_lakehouse_code().call(
                self._target, validation.modules, "validate", *request
            )
        except WorkerLost as error:
            invalid = validations.report_invalid(installed, f"{installed.path}: {error}")
            return replace(invalid, executed=True)
        return node
