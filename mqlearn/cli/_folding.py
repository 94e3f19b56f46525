"""Keep each prediction open in the learner's copy, by folding whatever would answer it."""

import shutil
from collections.abc import Iterator
from typing import Any

from mqlearn._support.course_folder import OVER_A_FIGURE

Cell = dict[str, Any]
_OVER_AN_ANSWER = "Run the cells above, and then click here to read on"
_OVER_OUR_OUTPUT = "That cell needs redis-server. If it was skipped, click here for what it shows"


def with_answers_folded(cells: list[Cell]) -> Iterator[Cell]:
    """From a Predict to the next heading, fold the text, and the code that titles a figure."""
    after_a_predict = False
    for cell in cells:
        text = "".join(cell["source"])
        if cell["cell_type"] == "code":
            draws = any("image/png" in output.get("data", {}) for output in cell["outputs"])
            may_hold_a_title = '"' in text
            if after_a_predict and may_hold_a_title and (draws or "explore(" in text):
                cell["metadata"]["jupyter"] = {"source_hidden": True}
                cell["source"].insert(0, OVER_A_FIGURE)
        elif text.startswith(("**Predict:**", "#")):
            after_a_predict = not text.startswith("#")
        elif after_a_predict:
            cell["source"] = [folded(_OVER_AN_ANSWER, text)]
        yield cell
        needs_a_server = "if server_installed():" in text and cell.get("outputs")
        if needs_a_server and not shutil.which("redis-server"):
            yield _our_output(cell)


def _our_output(cell: Cell) -> Cell:
    """As an output it would be on show, and would be lost when the cell is run and skipped."""
    parts, figures = [], {}
    for number, output in enumerate(cell["outputs"]):
        data = output.get("data", {})
        if "image/png" in data:
            figures[f"{number}.png"] = {"image/png": data["image/png"]}
            alt = "".join(data["text/html"]).split('"')[1].replace("]", "&#93;")
            parts.append(f"![{alt}](attachment:{number}.png)")
        else:
            parts.append(
                f"```text\n{''.join(output.get('text') or data['text/plain']).rstrip()}\n```"
            )
    return {
        "cell_type": "markdown",
        "id": f"{cell['id']}-output",
        "metadata": {},
        "attachments": figures,
        "source": [folded(_OVER_OUR_OUTPUT, "\n\n".join(parts))],
    }


def folded(summary: str, text: str) -> str:
    return f"<details><summary>{summary}</summary>\n\n{text}\n\n</details>"
