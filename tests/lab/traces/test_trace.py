import pytest
from matplotlib.colors import to_hex

from mqlearn.lab import COLORS, Trace, background, plot_depths, plot_timelines
from mqlearn.lab._traces.slider import places_after


def traced(*events):
    trace = Trace()
    for at, event, job, place in events:
        where = {"queue" if event in ("sent", "scheduled") else "worker": place}
        trace.record(event, job, at=at, **where)
    return trace


@pytest.fixture
def trace():
    return traced(
        (0, "sent", "a", "charge"),
        (0, "sent", "b", "charge"),
        (1, "started", "a", "till"),
        (2, "failed", "a", "till"),
        (2, "scheduled", "a", "later"),
        (3, "started", "b", "office"),
        (4, "sent", "a", "charge"),
        (5, "done", "b", "office"),
        (6, "started", "a", "till"),
        (7, "done", "a", "till"),
    )


def test_measures(trace):
    assert (trace.waits(), trace.max_depth(), trace.duration) == ([1, 3, 2], 2, 7)
    assert trace.jobs_by_worker() == {"office": ["b"], "till": ["a"]}
    assert repr(trace) == "<Trace: 1 scheduled, 3 sent, 3 started, 2 done, 1 failed>"


def test_time_blocked():
    assert traced((1, "blocked", "a", "shop"), (4, "unblocked", "a", "shop")).time_blocked() == 3


def test_a_job_with_two_workers_ends_in_the_right_lane():
    trace = traced((0, "started", "a", "slow"), (1, "started", "a", "new"), (2, "done", "a", "new"))
    assert [(s.place, s.ended_by) for s in trace._stays()] == [("slow", None), ("new", "done")]


def test_the_timeline_has_a_lane_for_each_worker_in_the_colours_of_the_outcomes(trace):
    (panel,) = trace.timeline().axes
    assert [label.get_text() for label in panel.get_yticklabels()] == ["sent", "till", "office"]
    till = [to_hex(color).upper() for color in panel.collections[0].get_facecolors()]
    assert till == [COLORS["failed"], COLORS["done"]]


def test_the_depth_and_latency_plots_show_the_trace(trace):
    assert list(trace.plot_depth().axes[0].lines[0].get_ydata()) == [0, 2, 1, 0, 1, 0, 0]
    assert list(trace.plot_latency().axes[0].lines[0].get_ydata()) == [1, 3, 2]


def test_an_empty_trace_can_be_drawn():
    empty = Trace()
    charts = [empty.timeline(), empty.plot_depth(), empty.plot_latency()]
    charts += [plot_timelines("t", {"a": empty, "b": empty}), plot_depths("t", {"a": empty})]
    assert all(chart._repr_mimebundle_()["image/png"] for chart in charts)
    assert empty.slider().children[0].max == 0


def test_threads_record_under_their_own_names():
    trace = Trace()

    def work(stop):
        for job in range(200):
            with trace.running(job):
                pass

    with background(work, "till", "office"):
        trace.wait_for("done", 400)
    assert trace.jobs_by_worker() == {"office": list(range(200)), "till": list(range(200))}


def test_a_block_that_raises_is_a_failure():
    trace = Trace()
    with pytest.raises(KeyError), trace.running("a"):
        raise KeyError
    assert (trace.jobs("failed"), trace.jobs("done")) == (["a"], [])


def test_mistakes_are_named(trace):
    with pytest.raises(ValueError, match="unknown event 'finished'"):
        trace.record("finished", "a")
    with pytest.raises(TypeError, match="not by a dict"):
        trace.record("sent", {"id": 1})
    with pytest.raises(TimeoutError, match="only 2 of 3"):
        trace.wait_for("done", 3, timeout=0)


def test_the_slider_moves_a_job_from_the_client_to_the_end(trace):
    def place_of_b(steps):
        columns = places_after(trace.events, steps).values()
        return [name for c in columns for name, jobs in c.items() for job, _ in jobs if job == "b"]

    assert [place_of_b(n) for n in (0, 2, 6, 8)] == [["to send"], ["charge"], ["office"], ["done"]]


def test_the_slider_redraws_and_keeps_text_as_text():
    step, picture = traced((0, "sent", "<b>x", "<i>q")).slider().children
    step.value = 1
    assert "&lt;b&gt;x sent (&lt;i&gt;q)" in picture.value
    assert "<b>x" not in picture.value
