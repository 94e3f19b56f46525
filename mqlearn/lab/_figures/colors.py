"""The colour of each state of a job, the same in every figure and verdict."""

# The Okabe-Ito palette, which people with each common kind of colour blindness can tell apart.
COLORS = {
    "scheduled": "#56B4E9",
    "ready": "#E69F00",
    "running": "#0072B2",
    "done": "#009E73",
    "failed": "#D55E00",
    "lost": "#CC79A7",
    "dead": "#333333",
    "dropped": "#F0E442",
    "blocked": "#999999",
}
SERIES = [COLORS[s] for s in ("running", "ready", "done", "lost", "failed", "scheduled", "dead")]
LINE_STYLES = ["-", "--", "-.", ":"]
INK = "#222222"
GRID = "#e6e6e6"


def text_color_on(state: str) -> str:
    return "white" if state in ("running", "done", "failed", "dead") else INK
