"""A chapter as a deck of slides, which nbconvert makes from the cells' metadata."""

from pathlib import Path
from typing import Any

_WIDTH, _HEIGHT = 1400, 850
# reveal.js would make a story half the size of the text around it, and cut off a tall slide.
_FIT = f"""<style>
.reveal .jp-RenderedHTMLCommon pre {{ font-size: var(--jp-code-font-size) !important }}
.reveal .fragment {{ transition-property: opacity !important }}
</style><script>
for (const name of ["ready", "slidechanged"]) addEventListener(name, ({{currentSlide}}) => {{
  const zoom = by => [...currentSlide.children].forEach(cell => cell.style.zoom = by);
  zoom(1);
  zoom(Math.min(1, {_HEIGHT} / currentSlide.scrollHeight));
}});
</script>"""


def as_slides(source: Path) -> str:
    import nbformat
    from nbconvert import SlidesExporter

    notebook = nbformat.read(source, 4)  # type: ignore[no-untyped-call]
    notebook.cells = _with_notes_joined(notebook.cells)
    exporter = SlidesExporter(reveal_width=str(_WIDTH), reveal_height=str(_HEIGHT))  # type: ignore[no-untyped-call]
    deck, _ = exporter.from_notebook_node(notebook, {"metadata": {"name": source.stem}})
    return deck.replace("</head>", f"{_FIT}</head>", 1)


def _with_notes_joined(cells: list[Any]) -> list[Any]:
    """The speaker is shown only one notes cell for each key press, so join any others to it."""
    kept, notes = [], None
    for cell in cells:
        kind = cell.metadata.slideshow.slide_type
        if kind == "notes" and notes:
            notes.source += f"\n\n{cell.source}"
            continue
        kept.append(cell)
        if kind in ("slide", "subslide", "fragment", "notes"):
            notes = cell if kind == "notes" else None
    return kept
