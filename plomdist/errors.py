"""The errors that plomdist raises on purpose."""


class PlomError(Exception):
    """A refusal. The message names the cause and the remedy."""


class UnreachableError(PlomError):
    """A path that a task needs is not there. The engine adds which worker ran the task."""

    def seen_by(self, worker: str) -> PlomError:
        return ResumableError(
            f"{worker}: {self} Every worker must see the input and the output under the same names: put them "
            "on a shared disk (from Python, pass `store`), then run again with --resume."
        )


class NotFiniteError(PlomError):
    """The data hold a value that is NaN, infinite or too large."""


class ResumableError(PlomError):
    """The machine failed, not the input, so the work done so far is kept."""


class ConstraintError(PlomError):
    """The constraints cannot be met, or were not."""
