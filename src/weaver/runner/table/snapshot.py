"""Snapshot mode: staging has every row, so a stored row whose key it lacks is deleted."""

from __future__ import annotations

from weaver.rows import names
from weaver.rows.diff import INCOMPLETE_COUNT, JOINED_COUNT, plan_diff
from weaver.rows.duplicates import DELETE_EXTRAS
from weaver.rows.modes import plan_keyed_gates, plan_snapshot
from weaver.rows.rules import RowRules
from weaver.runner.plan_run import PlanRun
from weaver.runner.table.first_load import may_have_rejects
from weaver.runner.table.stored_duplicates import check_stored_duplicates
from weaver.runner.table.table_load import Changes, TableLoad


def find_changes(load: TableLoad, run: PlanRun) -> Changes:
    """Work out the inserts, updates and deletes that make the Table equal to staging."""
    check_stored_duplicates(load, run)
    limits = load.policy.plan_limits(names.DELETE_COUNT)
    run = compare_snapshot(run, load.rules)
    delete_extra_rows(run)
    return Changes(run, plan_keyed_gates(load.rules, limits))


def compare_snapshot(run: PlanRun, rules: RowRules) -> PlanRun:
    """Return a run that has the results of a snapshot's steps, got by streaming if possible."""
    if streamed := _try_streaming(run, rules):
        return streamed
    run.run_steps(plan_snapshot(rules, limits=()).steps)
    return run


def delete_extra_rows(run: PlanRun) -> None:
    """Add to the deletes each stored row that repeats an older row's key."""
    if run.counts[names.EXTRA_COUNT]:
        run.run_steps((DELETE_EXTRAS,))


def _try_streaming(run: PlanRun, rules: RowRules) -> PlanRun | None:
    """Stream staging past the stored keys, and look for rejects only among the rows that differ.

    Most snapshots are clean and hardly differ from the Table, so this saves keeping a copy of
    staging. At any sign of a reject the attempt is discarded whole, so that a load never mixes
    two readings of its source.
    """
    # A unique key needs every staged row, and with `Latest by` repeated keys are to be expected.
    if not run.counts[names.STORED_COUNT] or rules.unique_keys or rules.latest_by:
        return None
    if rules.reject_tolerance:  # A value that does not fit is NULL, and may look unchanged.
        return None

    attempt = run.copy()
    attempt.relations[names.STAGED] = attempt.look_up(names.STAGING)
    attempt.run_steps(plan_diff(rules, names.STAGED, "FULL"))
    counts = attempt.counts
    counts[names.READ_COUNT] = counts[JOINED_COUNT] - counts[names.DELETE_COUNT]

    matched_staged_count = counts[names.READ_COUNT] - counts[names.INSERT_COUNT]
    matched_stored_count = counts[names.STORED_COUNT] - counts[names.DELETE_COUNT]
    if matched_staged_count != matched_stored_count:
        return None  # Some stored key was staged twice.
    if counts[INCOMPLETE_COUNT]:
        return None
    inserts = f"(SELECT * FROM {names.UPSERTS} WHERE pos IS NULL)"
    if counts[names.INSERT_COUNT] and may_have_rejects(attempt, rules, inserts):
        return None
    return attempt
