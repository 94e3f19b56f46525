"""In a real browser, each slide fits a projector, and a feedback page fits a phone."""

import os
import shutil
from pathlib import Path

import pytest

from mqlearn.cli._slides import as_slides
from tests.cli.test_grade import POP_THEN_PUSH
from tests.course.chapters import NOTEBOOKS
from tests.exercises.grading.helpers import cells, grade, hand_in

playwright = pytest.importorskip("playwright.sync_api")
pytestmark = pytest.mark.xdist_group("browser")

# Show each slide, with all its fragments, and say what is wrong with it.
FAULTS = """async () => {
  await Reveal.initialize({width: 1400, height: 850, transition: "none"});
  const faults = [];
  for (const slide of Reveal.getSlides()) {
    const {h, v} = Reveal.getIndices(slide);
    Reveal.slide(h, v, 99);
    Reveal.layout();
    const box = slide.getBoundingClientRect(), name = slide.innerText.trim().slice(0, 70);
    if (box.top < 0 || box.bottom > innerHeight) faults.push(`${box.height} px high: ${name}`);
    if (slide.firstElementChild.style.zoom < 0.7) faults.push(`shrunk too far: ${name}`);
    for (const pre of slide.querySelectorAll("pre")) {
      if (!pre.offsetHeight) continue;
      if (parseFloat(getComputedStyle(pre).fontSize) < 16) faults.push(`small text: ${name}`);
      if (pre.scrollWidth > pre.clientWidth + 1) faults.push(`too wide: ${name}`);
    }
  }
  return faults;
}"""


@pytest.fixture(scope="module")
def browser():
    if not (chromium := shutil.which("chromium")):
        pytest.skip("needs chromium on the PATH")
    with playwright.sync_playwright() as driver:
        yield driver.chromium.launch(executable_path=chromium)


@pytest.mark.parametrize("source", NOTEBOOKS, ids=lambda path: path.stem)
def test_every_slide_fits(browser, source):
    if not (reveal := os.environ.get("MQLEARN_REVEAL_JS")):
        pytest.skip("needs MQLEARN_REVEAL_JS, the folder of the npm package reveal.js")

    def from_disk(route):
        _, found, name = route.request.url.partition("/reveal.js@4.0.2/")
        return route.fulfill(path=Path(reveal, name)) if found else route.abort()

    with browser.new_page(viewport={"width": 1920, "height": 1080}) as page:
        page.route("http*://**/*", from_disk)
        page.set_content(as_slides(source))
        page.add_script_tag(path=Path(reveal, "dist/reveal.js"))
        assert page.evaluate(FAULTS) == []


def test_feedback_reads_on_a_phone(browser):
    hand_in(f"{'Wolfe' * 12}.ipynb", cells(f"# {'x' * 200}\n{POP_THEN_PUSH}"))
    grade("--set=crash-proof-recovery")
    with browser.new_page(viewport={"width": 360, "height": 700}, is_mobile=True) as page:
        for file in [*Path("grades-feedback").iterdir(), Path("grades-summary.html")]:
            page.goto(file.resolve().as_uri())
            assert page.evaluate("[innerWidth, document.documentElement.scrollWidth]") == [360, 360]
