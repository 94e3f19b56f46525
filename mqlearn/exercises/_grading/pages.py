"""The feedback page of a student, and the teacher's summary. Each is one file, with no script."""

import re
from collections import defaultdict
from decimal import Decimal
from html import escape
from pathlib import Path
from urllib.parse import quote

from mqlearn._support.catalog import stage_named
from mqlearn._support.text import printable, printable_lines
from mqlearn.exercises._grading.marks import Mark, Result, figure
from mqlearn.exercises._verdict import callout, color_of
from mqlearn.lab._figures.colors import COLORS

_MOST_TROUBLES = 20
_OPENING = '<!doctype html><html lang="en">\n<meta charset="utf-8"><title>'
_STYLE = """
body { font: 16px/1.45 system-ui, sans-serif; max-width: 56em; margin: 2em auto; padding: 0 1em }
h1, p, summary, .mqlearn-callout { overflow-wrap: anywhere }
.mqlearn-callout { margin: 12px 0 4px }
details pre { overflow-x: auto; padding: 8px; background: #8881 }
img { max-width: 100% }
th, td { padding: 3px 18px 3px 0; text-align: left }
meter { width: min(14em, 20vw) }
p { margin: 4px 0 }
"""


def write_feedback(folder: Path, result: Result, points: dict[str, Decimal]) -> None:
    total = figure(sum(points.values(), Decimal(0)))
    parts = [f"<p>{figure(result.total(points))} of {total} points</p>"]
    parts += [callout("Note.", note, COLORS["ready"]) for note in result.notes]
    shown = set()  # the stages share one file
    for id in points:
        mark = result.mark(id)
        parts.append(callout(heading_of(result, id, points), mark.message, color_of(mark.status)))
        for place, code in result.code.get(id, {}).items():
            if place not in shown:
                shown.add(place)
                summary = f"<summary>Judged: {escape(place)}</summary>"
                folded = "<details>" if stage_named(id) or mark.passed else "<details open>"
                parts.append(f"{folded}{summary}<pre>{escape(code.expandtabs(4))}</pre></details>")
            else:
                parts.append(f"<p>Judged: {escape(place)}, as above.</p>")
        if mark.picture:
            source = f"data:image/png;base64,{escape(mark.picture)}"
            parts.append(f'<img alt="{escape(mark.alt)}" src="{source}">')
    if result.troubles:
        parts.append("<h2>Errors while your work ran</h2>")
        parts.append("<p>An error costs only the exercises that depend on its line.</p>")
        parts += [callout("", text, COLORS["blocked"]) for text in result.troubles[:_MOST_TROUBLES]]
    _write(folder / _page_name(result), f"Feedback for {result.student}", parts)


def heading_of(result: Result, id: str, points: dict[str, Decimal]) -> str:
    score = figure(result.scores(points)[id])
    return f"{_title(id)}: {result.mark(id).status} ({score} of {figure(points[id])})."


def delete_feedback(folder: Path) -> None:
    """Delete the pages of an earlier run, and nothing that the teacher has put there."""
    for page in folder.glob("*.html"):
        if page.read_text("utf-8", "replace").startswith(f"{_OPENING}Feedback for "):
            page.unlink()


def _page_name(result: Result) -> str:
    return re.sub(r"[\\/]", "_", f"{result.student}.html")


def write_summary(
    file: Path,
    feedback: Path,
    results: list[Result],
    points: dict[str, Decimal],
    remarks: list[str],
) -> None:
    def link(result: Result) -> str:
        address = quote(f"{feedback.name}/{_page_name(result)}", errors="surrogateescape")
        return f'<a href="{address}">{escape(str(result.student))}</a>'

    passes = {id: sum(result.mark(id).passed for result in results) for id in points}
    hardest_first = sorted(points, key=lambda id: passes[id])
    parts = [f"<p>{escape(printable(remark))}</p>" for remark in remarks]
    parts.append("<table><tr><th>Hardest first</th><th colspan=2>Passed</th></tr>")
    for id in hardest_first:
        bar = f'<meter value="{passes[id]}" max="{len(results)}"></meter>'
        count = f"{passes[id]} of {len(results)}"
        parts.append(f"<tr><td>{escape(_title(id))}</td><td>{count}</td><td>{bar}</td></tr>")
    parts.append("</table>")
    if noted := [result for result in results if result.notes]:
        parts.append("<h2>To look at</h2>")
        parts += [f"<p>{link(result)}: {escape('; '.join(result.notes))}</p>" for result in noted]
    for id in hardest_first:
        if passes[id] < len(results):
            parts.append(f"<h2>{escape(_title(id))}</h2>")
        for mark, group in _by_message(id, results):
            heading = f"{len(group)} {mark.status}."
            parts.append(callout(heading, mark.message, color_of(mark.status)))
            parts.append(f"<p>{', '.join(map(link, group))}</p>")
    _write(file, "How the class did", parts)


def _by_message(id: str, results: list[Result]) -> list[tuple[Mark, list[Result]]]:
    """Group those who did not pass, most common first."""
    groups: dict[Mark, list[Result]] = defaultdict(list)
    for result in results:
        if not (mark := result.mark(id)).passed:
            groups[Mark(mark.status, _cause(mark.message))].append(result)
    return sorted(groups.items(), key=lambda pair: -len(pair[1]))


def _cause(message: str) -> str:
    """Leave out a story's steps and the lines that quote code, which differ for each student."""
    lines = [line for line in message.split("\n") if not re.match(r"\s|$|.*line \d+\b.*`", line)]
    return "\n".join(lines[:3])


def _title(id: str) -> str:
    return f"Stage {stage.number}, {id}" if (stage := stage_named(id)) else id


def _write(file: Path, title: str, parts: list[str]) -> None:
    for_phones = '<meta name="viewport" content="width=device-width, initial-scale=1">'
    head = f"{_OPENING}{escape(title)}</title>{for_phones}<style>{_STYLE}</style>"
    page = "\n".join([head, f"<h1>{escape(title)}</h1>", *parts])
    file.write_text(printable_lines(page), encoding="utf-8")
