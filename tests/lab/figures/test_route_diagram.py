import pytest

from mqlearn.lab import draw_routes
from mqlearn.routing import Router


def texts(chart):
    chart.canvas.draw()
    return [text.get_text() for text in chart.axes[0].texts]


@pytest.fixture
def router():
    router = Router()
    router.route("$audit^$").sink(len)
    main = router.route("main").source("12x").wire_tap("$audit^$").to("parse")
    main.choice({"a": bool, "b": bool}).to("a").process(abs, workers=3).sink(str)
    router.route("parse").source("3").process(int)
    router.route("a").to("b")
    router.route("b").process(abs)
    return router


def test_shows_the_counts_of_the_run(router):
    assert "int\n0 in, 0 out" in texts(draw_routes(router))
    report = router.run()
    assert texts(draw_routes(router)) == texts(draw_routes(report))
    shown = set(texts(draw_routes(router)))
    assert {"int\n4 in, 3 out\n1 failed", "process \N{MULTIPLICATION SIGN}3", "$audit^$"} <= shown
    assert "process(int) (4 in, 3 out)" in draw_routes(router).alt


def test_each_node_has_its_own_box_and_each_target_a_link(router):
    (panel,) = draw_routes(router).axes
    nodes = router.report().nodes
    assert len({box.get_xy() for box in panel.patches}) == len(nodes)
    assert len(panel.lines) == sum(len(node.targets) for node in nodes)


def test_draws_wiring_that_would_be_refused():
    router = Router()
    router.route("loop").to("loop").wire_tap("unknown")
    assert len(draw_routes(router).axes[0].patches) == 2


def test_says_when_there_is_nothing_to_draw():
    with pytest.raises(ValueError, match="no nodes"):
        draw_routes(Router())
    with pytest.raises(TypeError, match="not a Route"):
        draw_routes(Router().route("main"))
