"""Long work, in a process of its own: pages stay quick, and cancelling takes effect at once."""

import multiprocessing
import os
import signal
import threading
import traceback
from collections.abc import Callable
from typing import Any, Literal

from nichecraft.app.problems import Problem, as_label
from nichecraft.errors import NichecraftError
from nichecraft.messages import face


class Job:
    """Calls `work(progress, *arguments)`, and then `finish` here with what that returned.

    `finish` may return a notice, which is shown with the finished job.
    """

    def __init__(
        self,
        title: str,
        step: str,
        work: Callable[..., Any],
        *arguments: Any,
        finish: Callable[[Any], str | None] = lambda value: None,
    ) -> None:
        self.title, self.step, self._finish = title, step, finish
        self.state: Literal["running", "done", "failed", "cancelled"] = "running"
        self.stage, self.share = "Starting", 0.0
        self.problem: Problem | None = None
        self.notice: str | None = None
        self._cancelled = False
        context = multiprocessing.get_context("spawn")
        self._news, theirs = context.Pipe(duplex=False)
        self._process = context.Process(target=_perform, args=(theirs, work, arguments))
        self._process.start()
        theirs.close()
        self._listener = threading.Thread(target=self._listen, daemon=True)
        self._listener.start()

    def cancel(self) -> None:
        """Files are written whole or not at all, so the work can be cut off anywhere."""
        self._cancelled = True
        self._process.kill()
        self.wait()

    def wait(self) -> None:
        self._listener.join()

    def _listen(self) -> None:
        try:
            while (news := self._news.recv())[0] == "progress":
                _, self.stage, self.share = news
            if news[0] == "done":
                self.notice = self._finish(news[1])
            else:
                self.problem = news[1]
        except EOFError:
            self.problem = Problem("It stopped unexpectedly, most likely for lack of memory.")
        except (NichecraftError, OSError) as error:
            self.problem = Problem.of(error)
        self._process.join()
        if self.problem is None:
            self.state = "done"
        else:
            self.state = "cancelled" if self._cancelled else "failed"


def _perform(news: Any, work: Callable[..., Any], arguments: tuple[Any, ...]) -> None:
    def end_with_the_app() -> None:
        multiprocessing.parent_process().join()  # type: ignore[union-attr]
        os._exit(1)

    face.set(as_label)
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=end_with_the_app, daemon=True).start()
    try:
        news.send(("done", work(lambda *stage: news.send(("progress", *stage)), *arguments)))
    except (NichecraftError, OSError) as error:
        news.send(("failed", Problem.of(error)))
    except Exception as error:
        traceback.print_exc()
        news.send(("failed", Problem(f"{type(error).__name__}: {error}")))
