import pytest

from mqlearn.lab import Chart, explore

pytest.importorskip("ipywidgets")


def draw(workers=2, service="constant"):
    if workers == 3:
        raise ValueError("<three> is a crowd")
    return Chart(f"{workers} <{service}>", size=(2, 1))


def test_sliders_start_at_the_defaults_and_redraw_with_alt_text():
    widget = explore(draw, workers=range(1, 5), service=["a", "b"])
    workers, service, picture = widget.children
    assert 'alt="2 &lt;a&gt;"' in picture.value
    workers.value, service.value = 4, "b"
    assert 'alt="4 &lt;b&gt;"' in picture.value
    assert repr(widget) == repr(explore(draw, workers=[1]))


def test_an_error_replaces_the_chart_until_the_slider_moves_on():
    workers, picture = explore(draw, workers=range(1, 5)).children
    workers.value = 3
    assert picture.value == "<pre>ValueError: &lt;three&gt; is a crowd</pre>"
    workers.value = 1
    assert picture.value.startswith("<img")


@pytest.mark.parametrize("values", [[], 4, "abc"])
def test_a_slider_needs_values(values):
    with pytest.raises(ValueError, match=r"^workers must be a list"):
        explore(draw, workers=values)


def test_draw_must_return_a_chart():
    with pytest.raises(TypeError, match="must return a Chart, not NoneType"):
        explore(lambda workers: None, workers=[1])
