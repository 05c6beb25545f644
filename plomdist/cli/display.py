"""Progress on standard error: a bar on a terminal, and a few whole lines in a log file."""

import re
import sys
import time
from typing import Any

_QUIET_SECONDS = 0.3  # a shorter stage gets no bar
_LOG_SECONDS = 15


class Display:
    def __init__(self) -> None:
        self.label: str | None = None
        self.bar: Any = None
        self.last_line = ""
        self.opened = self.started = self.logged = time.monotonic()

    def __enter__(self) -> "Display":
        return self

    def __exit__(self, *_: Any) -> None:
        self._begin(None)

    def __call__(self, label: str, done: int, total: int) -> None:
        if not total:
            self._begin(None)
            return self._log(label)
        if label != self.label:
            self._begin(label)
        now = time.monotonic()
        if done >= total:
            self._begin(None)
            # Stages that differ only in their number, as iterations do, get a line now and then.
            is_repeat = re.sub(r"\d+", "", self.last_line) == re.sub(r"\d+", "", f"{label}: done")
            if not sys.stderr.isatty() and not (is_repeat and now - self.logged < _LOG_SECONDS):
                self._log(f"{label}: done")
        elif sys.stderr.isatty():
            self._draw(done, total, now)
        elif done and now - self.logged > _LOG_SECONDS:
            self._log(f"{label}: {done / total:.0%}, about {(now - self.started) * (total / done - 1):.0f} s left")

    def _begin(self, label: str | None) -> None:
        if self.bar is not None:
            self.bar.close()
        self.label, self.bar, self.started = label, None, time.monotonic()

    def _draw(self, done: int, total: int, now: float) -> None:
        if self.bar is None and now - self.opened > _QUIET_SECONDS:
            from tqdm import tqdm

            layout = "{desc} {percentage:3.0f}% {bar:30} {remaining} left"
            self.bar = tqdm(desc=self.label, total=total, initial=done, leave=False, bar_format=layout)
        if self.bar is not None:
            self.bar.update(done - self.bar.n)

    def _log(self, text: str) -> None:
        self.logged, self.last_line = time.monotonic(), text
        print(f"[{self.logged - self.opened:7.1f} s] {text}", file=sys.stderr, flush=True)
