"""The outcome of a check, as text for a terminal and as HTML for a notebook."""

import html
import re
import sys
from dataclasses import dataclass, field
from typing import Any

from mqlearn._support.text import printable_lines
from mqlearn.lab._figures.chart import COLORS, Chart

PASSED, FAILED, NOT_ATTEMPTED = "passed", "failed", "not attempted yet"
_COLORS = {PASSED: COLORS["done"], FAILED: COLORS["failed"], NOT_ATTEMPTED: COLORS["blocked"]}


@dataclass(repr=False)
class Verdict:
    """`status` is "passed", "failed" or "not attempted yet", and `message` says what happened."""

    exercise: str
    status: str
    message: str
    chart: Chart | None = None
    _shown_by_cell: int | None = field(default=None, init=False, compare=False)

    @property
    def passed(self) -> bool:
        return self.status == PASSED

    def require(self) -> None:
        """Raise AssertionError unless the answer passed."""
        if not self.passed:
            raise AssertionError(str(self))

    def __bool__(self) -> bool:
        return self.passed

    def __repr__(self) -> str:
        return printable_lines(f"{self.exercise}: {self.status}. {self.message}".strip())

    def _repr_html_(self) -> str:
        return callout(f"{self.exercise}: {self.status}.", self.message, _COLORS[self.status])

    def _ipython_display_(self) -> None:
        """Show the verdict in a notebook, once a cell. Elsewhere, do nothing."""
        ipython: Any = sys.modules.get("IPython")
        shell = ipython and ipython.get_ipython()
        # IPython calls this again when the check is a cell's last line.
        if shell and self._shown_by_cell != shell.execution_count:
            self._shown_by_cell = shell.execution_count
            forms = {"text/plain": repr(self), "text/html": self._repr_html_()}
            ipython.display.display(forms, raw=True)
            if self.chart:
                ipython.display.display(self.chart)


def callout(heading: str, text: str, color: str) -> str:
    """A box that takes its text colour from the theme. `Backticks` mark code."""
    body = re.sub(r"`([^`\n]+)`", r"<code>\1</code>", html.escape(text))
    return (
        f'<div class="mqlearn-callout tex2jax_ignore mathjax_ignore" style="padding:6px 12px;'
        f'border-left:5px solid {color};background:{color}22;white-space:pre-wrap">'
        f"<b>{html.escape(heading)}</b> {body}</div>"
    )
