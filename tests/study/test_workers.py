"""Stopping worker processes in the middle of their work."""

import threading

import pytest

from nichecraft.workspace.workers import Workers


class Cancelled(Exception):
    pass


def test_cancelling_with_tasks_still_waiting_fails_no_thread(tmp_path, monkeypatch):
    failures = []
    monkeypatch.setattr(threading, "excepthook", failures.append)

    def progress(stage, share):
        if share > 0.1:
            raise Cancelled

    # Quick tasks leave room in the pool's queue, which it would try to fill as it stops.
    with pytest.raises(Cancelled), Workers(tmp_path, 2, progress) as workers:
        workers.map("Sorting", sorted, [[number] for number in range(2000)])
    assert [failure.exc_value for failure in failures] == []
