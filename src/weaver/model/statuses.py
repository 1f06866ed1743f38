"""Every status that Weaver reports or records, with the rules and the words that go with it."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from enum import StrEnum


class PlainEnum(StrEnum):
    """An enum that prints as the plain string that the manual shows, inside a list too."""

    def __repr__(self) -> str:
        return repr(self.value)


class RecordedResult(PlainEnum):
    """What the catalogue records of a load or a validation."""

    PENDING = "pending"
    SUCCEEDED = "succeeded"
    REJECTED = "rejected"
    """The load succeeded, and set some rows aside."""
    SKIPPED = "skipped"
    WARNING = "warning"
    """The validation found rows, and has `Severity: warning`."""
    FAILED = "failed"
    """A gate refused the load, or the validation found rows."""
    ERROR = "error"
    """The code could not be run to its end."""
    BLOCKED = "blocked"

    @classmethod
    def from_stored(cls, text: str) -> RecordedResult:
        """Read the value of a `Result` column."""
        return cls(text.lower())

    @property
    def stored(self) -> str:
        """Its spelling in the catalogue's `Result` columns."""
        return self.value.title()

    @property
    def is_failure(self) -> bool:
        return self in (self.FAILED, self.ERROR, self.BLOCKED)

    @property
    def is_established(self) -> bool:
        """Whether the object's contents can be relied on after this result."""
        return self in (self.SUCCEEDED, self.REJECTED, self.SKIPPED)

    @property
    def phrase(self) -> str:
        """The words that follow "its last load" in a message."""
        match self:
            case RecordedResult.PENDING:
                return "is pending"
            case RecordedResult.ERROR:
                return "ended in an error"
            case RecordedResult.WARNING:
                return "ended in a warning"
            case RecordedResult.BLOCKED:
                return "was blocked"
        return self.value


class LoadStatus(PlainEnum):
    """What happened to one object in a Load, or to the Load as a whole."""

    SUCCEEDED = "succeeded"
    SUCCEEDED_WITH_REJECTS = "succeeded_with_rejects"
    SKIPPED = "skipped"
    FAILED = "failed"
    INVALID = "invalid"
    """It cannot be run at all, as when its installed code is missing."""
    BLOCKED = "blocked"
    PENDING = "pending"
    """The Load stopped before it reached the object."""
    VALIDATED = "validated"
    """A dry run found that it could be loaded."""
    PARTIALLY_SUCCEEDED = "partially_succeeded"
    """Of a whole Load: some objects were loaded, and others were not."""

    @property
    def is_failure(self) -> bool:
        return self in (self.FAILED, self.INVALID)

    @property
    def blocks_downstream(self) -> bool:
        return self.is_failure or self is self.BLOCKED

    @property
    def is_completed(self) -> bool:
        return self in (self.SUCCEEDED, self.SUCCEEDED_WITH_REJECTS, self.SKIPPED)

    @property
    def recorded(self) -> RecordedResult:
        """What the catalogue records for it, unless a gate refused the load."""
        if self.is_failure:
            return RecordedResult.ERROR
        if self is self.SUCCEEDED_WITH_REJECTS:
            return RecordedResult.REJECTED
        return RecordedResult(self.value)

    @property
    def label(self) -> str:
        """One word for a table's column."""
        return "rejects" if self is self.SUCCEEDED_WITH_REJECTS else self.value

    @property
    def label_after_count(self) -> str:
        """The words that follow a number of objects."""
        return "with rejects" if self is self.SUCCEEDED_WITH_REJECTS else self.value

    @property
    def phrase(self) -> str:
        """The words that follow "Load" in a sentence."""
        return self.value.replace("_", " ")


class ValidationStatus(PlainEnum):
    """What happened to one Test, Assumption or foreign key, or to a run of them."""

    PASSED = "passed"
    WARNING = "warning"
    """It found rows, and has `Severity: warning`."""
    FAILED = "failed"
    INVALID = "invalid"
    """It could not be evaluated."""
    PLANNED = "planned"
    """A dry run would have evaluated it."""
    SKIPPED = "skipped"

    @property
    def is_failure(self) -> bool:
        return self in (self.FAILED, self.INVALID)

    @property
    def has_found_rows(self) -> bool:
        return self in (self.FAILED, self.WARNING)

    @property
    def recorded(self) -> RecordedResult:
        if self is self.PASSED:
            return RecordedResult.SUCCEEDED
        if self is self.INVALID:
            return RecordedResult.ERROR
        return RecordedResult(self.value)


def summarise_validations(statuses: set[ValidationStatus]) -> ValidationStatus:
    """Return the status of a run whose validations ended with these."""
    if statuses == {ValidationStatus.SKIPPED}:
        return ValidationStatus.SKIPPED
    worst_first = (
        ValidationStatus.INVALID,
        ValidationStatus.FAILED,
        ValidationStatus.WARNING,
        ValidationStatus.PLANNED,
    )
    for status in worst_first:
        if status in statuses:
            return status
    return ValidationStatus.PASSED


class CommandStatus(PlainEnum):
    """How any other command ended, or one step of a Build."""

    SUCCEEDED = "succeeded"
    FAILED = "failed"
    SKIPPED = "skipped"


class Verdict(PlainEnum):
    """What Doctor's conformance run finds of an assumption about Fabric."""

    CONFIRMED = "confirmed"
    REFUTED = "refuted"
    NOT_TESTED = "not tested"


class CheckStatus(PlainEnum):
    """The outcome of one of Doctor's checks."""

    OK = "ok"
    NOT_TESTED = "not tested"
    FAILED = "failed"
    MISSING = "missing"
    """A library is not installed."""
    ERROR = "error"

    @property
    def is_failure(self) -> bool:
        return self not in (self.OK, self.NOT_TESTED)


class Colour(PlainEnum):
    """How healthy something is, from the best to the worst."""

    GREEN = "green"
    AMBER = "amber"
    RED = "red"

    @property
    def rank(self) -> int:
        return list(Colour).index(self)

    @classmethod
    def worst_of(cls, colours: Iterable[Colour]) -> Colour:
        return max(colours, key=lambda colour: colour.rank, default=cls.GREEN)


class ResourceStatus(PlainEnum):
    """What Initialise found of a target, or did about it."""

    EXISTING = "existing"
    PLANNED = "planned"
    CREATED = "created"


class LineageState(PlainEnum):
    """The one word in which the dashboard sums up an object."""

    OUTSIDE = "outside"
    """It is in none of the catalogues."""
    UNOBSERVED = "unobserved"
    """It is borrowed from a source that cannot be read."""
    BUILT = "built"
    CURRENT = "current"
    PASSED = "passed"
    UNCHECKED = "unchecked"
    STALE = "stale"
    QUIET = "quiet"
    """Nothing has arrived within its `Expect changes within`."""
    DRIFTED = "drifted"
    BROKEN = "broken"
    RUNNING = "running"
    INTERRUPTED = "interrupted"
    # The rest repeat the object's recorded result.
    PENDING = "pending"
    SUCCEEDED = "succeeded"
    REJECTED = "rejected"
    SKIPPED = "skipped"
    WARNING = "warning"
    FAILED = "failed"
    BLOCKED = "blocked"

    @classmethod
    def from_result(cls, result: RecordedResult) -> LineageState:
        if result is RecordedResult.ERROR:
            return cls.FAILED
        return cls(result.value)


COLOUR_BY_STATUS: Mapping[str, Colour] = {
    **{colour: colour for colour in Colour},
    CommandStatus.SUCCEEDED: Colour.GREEN,
    LoadStatus.VALIDATED: Colour.GREEN,
    ValidationStatus.PASSED: Colour.GREEN,
    CheckStatus.OK: Colour.GREEN,
    Verdict.CONFIRMED: Colour.GREEN,
    LoadStatus.SUCCEEDED_WITH_REJECTS.label: Colour.AMBER,
    RecordedResult.REJECTED: Colour.AMBER,
    RecordedResult.WARNING: Colour.AMBER,
    RecordedResult.PENDING: Colour.AMBER,
    RecordedResult.BLOCKED: Colour.AMBER,
    RecordedResult.FAILED: Colour.RED,
    RecordedResult.ERROR: Colour.RED,
    LoadStatus.INVALID: Colour.RED,
    CheckStatus.MISSING: Colour.RED,
    Verdict.REFUTED: Colour.RED,
}
"""The colour in which a status is shown. Statuses that are spelt alike share an entry."""
