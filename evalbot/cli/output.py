"""Prints and writes a command's result, or the failure that takes its place."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext
from pathlib import Path
from typing import TYPE_CHECKING

from evalbot.errors import EvalbotError

if TYPE_CHECKING:
    from evalbot.records import Result

    Work = Callable[[Callable[[Result], None]], Result]
    """Gives a result. It is handed a function with which to show the verdict before any search for causes."""


def conclude(
    work: "Work", out: Path | None, root: Path | None = None, *, every_suite: bool = False, as_json: bool = False
) -> int:
    """Show and write the result, and give its exit code. `root` is the checkout that keeps it for `show`."""
    from evalbot.pipeline.flow import not_measured
    from evalbot.report import folder
    from evalbot.store import last

    shown: list[Result] = []

    def show(result: "Result") -> None:
        if root:
            last.keep(root, result, every_suite)
        if out:
            folder.write(result, out, root)
        if not as_json:
            from evalbot.report import terminal

            (terminal.show_causes if shown else terminal.show)(result)
        shown.append(result)

    def write_failure(error: EvalbotError, out: Path) -> None:
        if not shown:
            folder.write(not_measured(error), out)

    with _json_at_end(shown) if as_json else nullcontext():
        if root:
            last.set_aside(root)
        if out:
            folder.clear(out)
        with written_on_failure(out, write_failure):
            result = work(show)
        show(result)
    return result.exit_code


@contextmanager
def _json_at_end(results: list["Result"]) -> Iterator[None]:
    """Print one document, however the work ends: the last of its results, or else its failure."""
    from evalbot.pipeline.flow import not_measured

    try:
        yield
    except (Exception, KeyboardInterrupt) as error:
        _print_json(results[-1] if results else not_measured(_as_failure(error)))
        raise
    _print_json(results[-1])


@contextmanager
def written_on_failure(out: Path | None, write: Callable[[EvalbotError, Path], None]) -> Iterator[None]:
    """A failure takes the place of an earlier run's files in `out`. The folder is made before any paid call."""
    if out:
        out.mkdir(parents=True, exist_ok=True)
    try:
        yield
    except (EvalbotError, KeyboardInterrupt) as error:
        if out:
            write(_as_failure(error), out)
        raise


def _as_failure(error: BaseException) -> EvalbotError:
    if isinstance(error, EvalbotError):
        return error
    return EvalbotError.of("Interrupted." if isinstance(error, KeyboardInterrupt) else error)


def _print_json(result: "Result") -> None:
    """As one line of ASCII, which any encoding can hold and no terminal acts on."""
    from pydantic_core import to_json

    from evalbot.report.plain import put

    text = to_json(result, inf_nan_mode="null", ensure_ascii=True).decode()
    put(text.replace("##[", r"#\u0023["))  # GitHub's runner reads that as a command anywhere in a line
