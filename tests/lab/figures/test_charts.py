import base64

import pytest

from mqlearn import fresh_redis
from mqlearn.lab import Trace, diagram, plot_bars, plot_lines, show_keys

NOT_A_FORMULA = '$\\oops$ <b>"'


def texts(chart):
    return [text.get_text() for text in chart.axes[0].texts]


def test_users_text_stays_text_in_every_chart(r):
    trace = Trace()
    trace.record("sent", NOT_A_FORMULA, queue=NOT_A_FORMULA)
    with trace.running(NOT_A_FORMULA, worker=NOT_A_FORMULA):
        r.lpush(NOT_A_FORMULA, NOT_A_FORMULA, b"\xff\n")
    lines = {NOT_A_FORMULA: {1: 1, 10: 100}, "_hidden?": {1: 2}}
    for chart in (
        trace.timeline(NOT_A_FORMULA),
        trace.plot_depth(NOT_A_FORMULA),
        show_keys(r, NOT_A_FORMULA),
        diagram(NOT_A_FORMULA, f"{NOT_A_FORMULA} -> b"),
        plot_bars(NOT_A_FORMULA, {NOT_A_FORMULA: {NOT_A_FORMULA: 1}}),
        plot_lines(NOT_A_FORMULA, lines, x=NOT_A_FORMULA, y="y", log="xy"),
    ):
        forms = chart._repr_mimebundle_()
        assert base64.b64decode(forms["image/png"]).startswith(b"\x89PNG")
        assert "&lt;b&gt;&quot;" in forms["text/html"]
        assert "<b>" not in forms["text/html"]


def test_a_diagram_runs_left_to_right_and_may_loop():
    chart = diagram("t", "client -send-> [jobs] -> worker -try again-> [jobs]", "[jobs] -> other")
    columns = {text.get_text(): text.get_position()[0] for text in chart.axes[0].texts[:4]}
    assert columns == {"client": 0, "jobs": 1, "worker": 2, "other": 2}
    assert "worker to [jobs] (try again)" in chart.alt
    with pytest.raises(ValueError, match="needs a chain with an arrow"):
        diagram("t", "client")


@pytest.mark.both_back_ends
def test_show_keys_draws_every_kind_of_value():
    r = fresh_redis()
    assert texts(show_keys(r)) == ["Redis is empty"]
    r.lpush("a", *range(1000))
    r.hset("b", "city", "York")
    r.sadd("c", "x")
    r.zadd("d", {"order-1": 5})
    r.xadd("e", {"order": "order-2"})
    r.set("f", "hello")
    drawn = texts(show_keys(r))
    assert drawn[:7] == ["a", "list of 1,000", "999", "998", "…", "1", "0"]
    assert {"city: York", "x", "order-1 @ 5", "order-2", "hello"} <= set(drawn)


def test_show_keys_does_not_scan_somebody_elses_server(real_redis):
    with pytest.raises(ValueError, match="name the keys"):
        show_keys(real_redis)
    assert texts(show_keys(real_redis, "jobs")) == ["jobs", "no such key"]
