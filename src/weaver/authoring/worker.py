"""The process that runs one Lakehouse's code, in UTC and with modules of its own.

Its parent is `platforms/local/workers.py`. Each request runs on a thread of its own.
"""

from __future__ import annotations

import contextlib
import io
import logging
import os
import signal
import sys
import threading
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from pyspark.errors import PySparkException

from weaver.authoring.base import WeaverObject
from weaver.authoring.document_runner import PythonDocumentRunner
from weaver.authoring.importer import ItemImporter, import_document_class
from weaver.authoring.simulation import simulate
from weaver.authoring.worker_pipes import Reply, Request, open_inherited_pipes
from weaver.catalogue.installed import InstalledObject
from weaver.engines.local_spark.server import use_parent_server
from weaver.engines.spark import errors
from weaver.engines.spark.session import open_session, prepare_worker_process
from weaver.errors import WeaverError
from weaver.incremental.inputs.code import ModuleDigests, digest_modules
from weaver.interfaces.load_options import LoadOptions
from weaver.interfaces.node_reports import LoadNodeReport
from weaver.interfaces.validation_reports import ValidationNodeReport
from weaver.local_catalogue.catalogue import LocalCatalogue
from weaver.masking import inherit_secrets
from weaver.masking.logs import ROOT_LOGGER_NAME
from weaver.masking.streams import MaskingLineWriter, open_masked_stream, open_standard_error
from weaver.model.installed_modules import module_file
from weaver.runner import validator
from weaver.runner.documents import ImportFailure, LoadContext, to_document_error
from weaver.runner.load import load_object
from weaver.runner.validation_skipping import attach_inputs, make_recorder
from weaver.storage.fs import downloads
from weaver.storage.fs.files import AnyPath
from weaver.storage.fs.scratch import remove_scratch
from weaver.storage.locks.services import Services
from weaver.storage.workspace.locations import Target
from weaver.util.disk_errors import translate_disk_errors
from weaver.util.parent_link import ParentCall, ParentLink, open_parent_link

MAX_PRINTED_LENGTH = 100_000


class Worker:
    """Runs an item's code. Its public methods are what the parent can ask for."""

    code: AnyPath
    root: Path

    def __init__(self, parent: ParentLink):
        self._parent = parent
        self._services: Services | None = None
        """The locks and the connection that all of this run's requests share."""
        self._services_lock = threading.Lock()
        self._modules: ModuleDigests | None = None
        self._modules_lock = threading.Lock()

    def begin(
        self,
        code: AnyPath,
        folder: Path,
        environment: Mapping[str, str],
        settings: Sequence[str],
        log_level: int,
    ) -> None:
        """Start a run with fresh modules, in the parent's folder and environment."""
        inherit_secrets(environment, settings)
        logging.getLogger(ROOT_LOGGER_NAME).setLevel(log_level)
        self.code = code
        self._modules = None
        self.root = downloads.cache_path(code)
        os.chdir(folder)
        os.environ.clear()
        os.environ.update(environment)
        ItemImporter(self.root).install()

    def end(self) -> None:
        """Let go of the run's locks and its folder, which Windows could not delete or rename."""
        os.chdir(Path(sys.executable).anchor)
        if self._services:
            self._services.locks.close()
        self._services = None
        self._parent.end_run()

    def take_answer(self, number: int, value: Any, error: BaseException | None) -> None:
        """Complete a call that this worker has made of its parent."""
        self._parent.take_answer(number, value, error)

    def share_spark(self, address: str) -> None:
        """Use the local Apache Spark that the parent has started."""
        use_parent_server(address)

    def load(
        self, home: Target, installed: InstalledObject, workflow_id: str, options: LoadOptions
    ) -> LoadNodeReport:
        home = self._with_run_services(home)
        with (
            simulate(home.storage.command.simulation),
            home.storage.locks.lend_locks(),
            LocalCatalogue(home) as catalogue,
            self._open_document_runner(catalogue) as document_runner,
        ):
            modules = self._digest_modules()
            return load_object(
                catalogue, installed, workflow_id, options, document_runner, modules
            ).node

    def validate(
        self, home: Target | None, target: Target, installed: InstalledObject, diagnose: bool
    ) -> ValidationNodeReport:
        target = self._with_run_services(target)
        opened = LocalCatalogue(self._with_run_services(home)) if home else contextlib.nullcontext()
        with (
            opened as catalogue,
            self._open_document_runner(catalogue) as document_runner,
        ):
            recorder = make_recorder(installed, self._digest_modules(), target)
            node, _error = validator.run_validation(
                installed, target, document_runner, diagnose=diagnose, listener=recorder
            )
            return attach_inputs(node, recorder)

    def execute(self, target: Target, source: str, path: str) -> str:
        """Run Python with `spark` defined, and return what it printed."""
        downloads.fetch_folder(self.code)
        spark = open_session(target)
        printed = _CappedOutput()
        try:
            with open_masked_stream(printed) as stream, contextlib.redirect_stdout(stream):
                exec(compile(source, path, "exec"), {"__name__": "__main__", "spark": spark})
        except (Exception, SystemExit) as error:
            is_clean_exit = isinstance(error, SystemExit) and not error.code
            if not is_clean_exit:
                raise to_document_error(error, path, str(target), self.root) from None
        finally:
            spark.stop()
            target.storage.close()
        return printed.getvalue()

    def run(self, function: Callable[..., Any], *arguments: Any) -> Any:
        """Call one of Weaver's functions that needs a Spark which only workers can reach."""
        return function(*arguments)

    def _digest_modules(self) -> ModuleDigests:
        """Return the code as it was before this run imported any of it.

        If a Build changes it meanwhile, what is recorded is older than what ran, and so runs again.
        """
        with self._modules_lock:
            if self._modules is None:
                self._modules = digest_modules(self.code)
            return self._modules

    def _with_run_services(self, target: Target) -> Target:
        """Return a target that has the services of this run's first request.

        Each request is unpickled with new ones, which would connect to PostgreSQL for each object.
        """
        with self._services_lock:
            if self._services is None:
                self._services = target.storage.command.services
            storage = target.storage.with_command(services=self._services)
        return replace(target, storage=storage)

    @contextlib.contextmanager
    def _open_document_runner(
        self, catalogue: LocalCatalogue | None
    ) -> Iterator[PythonDocumentRunner]:
        """Give a runner that opens a session for each object, so each pins its own sources."""
        sessions = []

        def construct(load_context: LoadContext) -> WeaverObject:
            downloads.fetch_folder(self.code)  # only now, since the object is locked against Build
            sessions.append(open_session(load_context.target, load_context.sources))
            installed = load_context.installed
            try:
                document_class = import_document_class(module_file(installed.id, installed.kind))
            except (Exception, SystemExit) as error:
                raise ImportFailure(str(error)) from error
            instance: WeaverObject = document_class(sessions[-1], catalogue=catalogue)
            return instance

        try:
            yield PythonDocumentRunner(construct, self.root)
        finally:
            for session in sessions:
                session.stop()


class _CappedOutput(io.StringIO):
    """Keeps the first `MAX_PRINTED_LENGTH` characters that are written to it."""

    def write(self, text: str) -> int:
        super().write(text[: MAX_PRINTED_LENGTH - self.tell()])
        return len(text)


class _ParentLogHandler(logging.Handler):
    """Sends Weaver's log to the parent. Masking has left only text in each record."""

    def __init__(self, send: Callable[[logging.LogRecord], None]):
        super().__init__()
        self._send = send

    def emit(self, record: logging.LogRecord) -> None:
        self._send(record)


def _answer_request(worker: Worker, request: Request) -> Reply:
    """Call the method, and return its result or its failure as one of Weaver's errors."""
    try:
        with translate_disk_errors():
            value = getattr(worker, request.method)(*request.arguments)
        return Reply(request.number, value, None)
    except WeaverError as error:
        return Reply(request.number, None, error)
    except PySparkException as error:
        return Reply(request.number, None, errors.translate_error(error))
    except BaseException as error:
        return Reply(request.number, None, to_document_error(error, None, "", None))


def main() -> None:
    """Answer requests until the parent closes its pipe, or ends."""
    pipes = open_inherited_pipes(sys.argv[1:])
    del sys.argv[1:]  # Authored code may parse the arguments.
    # The parent masks this output too, but cannot know a secret that the code itself has set.
    printed = MaskingLineWriter(open_standard_error())
    sys.stdout = sys.stderr = printed.open_text_stream()
    prepare_worker_process()
    # The parent decides when to stop. Windows sends Ctrl-Break to every process in the console.
    for number in (signal.SIGINT, getattr(signal, "SIGBREAK", signal.SIGINT)):
        signal.signal(number, signal.SIG_IGN)
    send_lock = threading.Lock()

    def send(message: Reply | ParentCall | logging.LogRecord) -> None:
        with send_lock, contextlib.suppress(BrokenPipeError):
            pipes.replies.send(message)

    worker = Worker(open_parent_link(send))
    logger = logging.getLogger(ROOT_LOGGER_NAME)
    logger.addHandler(_ParentLogHandler(send))
    logger.propagate = False  # Authored code may set up logging of its own.

    def serve(request: Request) -> None:
        reply = _answer_request(worker, request)
        with contextlib.suppress(BrokenPipeError):
            sys.stdout.flush()  # The code may have put another stream in its place.
            printed.finish_line()
        send(reply)

    while True:
        try:
            request = pipes.requests.recv()
        except (EOFError, OSError):  # A pipe that ends inside a message gives an OSError.
            break
        threading.Thread(target=serve, args=(request,), daemon=True).start()
    # The parent has gone or asked for a stop. Whatever is unfinished has committed nothing.
    remove_scratch()
    os._exit(0)
