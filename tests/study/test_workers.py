"""Workers that are stopped, or lost, in the middle of their work."""

import threading
from pathlib import Path

import pytest

from nichecraft.files import write_text
from nichecraft.workspace.workers import Workers
from nichecraft.workspace.workspace import Task, Workspace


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


def write_result(folder, name):
    """Whether it was there already."""
    was_there = Path(folder, name).exists()
    write_text(Path(folder, name), "new")
    return was_there


def test_a_task_that_a_cluster_repeats_leaves_its_files_for_the_next_stage(tmp_path, monkeypatch):
    was_there = []

    def twice(self, title, work, batches, parts):
        """As dask does with a finished task, if the worker that held its result is lost."""
        first, again = work(*batches), work(*batches)
        was_there.extend(entry.value.value for entry in first + again)
        return first

    monkeypatch.setattr(Workers, "map", twice)
    with Workspace(tmp_path, 1) as workspace:
        path = workspace.folder.staged("result.txt")
        write_text(path, "left by a run that was killed")
        workspace.run("Writing", [Task(write_result, str(path.parent), path.name, (path,))])
    assert was_there == [False, True]
