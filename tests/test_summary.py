"""Summaries and plots of plain tables."""

import pickle

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from lmmkit.results.plots import axes, literal, plot_intervals
from lmmkit.results.summary import Summary, format_number


@pytest.fixture(autouse=True)
def close_figures():
    yield
    plt.close("all")


@given(st.floats(-1e300, 1e300, allow_subnormal=False))
def test_numbers_keep_four_digits(value):
    assert float(format_number(value)) == pytest.approx(value, rel=5.1e-4, abs=0)


def test_every_label_is_escaped():
    table = pd.DataFrame({"<b>": ["<b>"]}, index=pd.Index(["<b>"], name="<b>"))
    html = Summary("<b>", ["<b>", ("<b>", table)])._repr_html_()
    assert "<b>" not in html and html.count("&lt;b&gt;") == 7


def test_text_shows_every_cell_and_leaves_missing_ones_blank():
    name = "gene" * 30
    table = pd.DataFrame(
        {"estimate": np.float32([1.23456, np.nan]), "rows": pd.array([123456789, None]), "note": [name, None]}
    )
    report = Summary("Fit", ["A remark.", ("Effects", table), ("Selected", table[:0])])
    text = str(report)
    assert text.split()[-8:] == ["note", "0", "1.235", "123456789", name, "1", "Selected", "(none)"]
    assert name in report._repr_html_()
    assert repr(pickle.loads(pickle.dumps(report))) == text


def test_new_axes_are_made_only_when_needed():
    ax = axes(None)
    assert axes(ax) is ax and tuple(ax.figure.get_size_inches()) == (5, 3)


@pytest.mark.parametrize("label", ["$5_to_$10", r"$\frac$", "$$", r"a\$b$", ("a", "$_$"), 7])
def test_labels_are_not_typeset(label):
    text = axes(None).set_title(literal(label))
    text.figure.canvas.draw()
    assert text._preprocess_math(text.get_text()) == (str(label), False)


def test_rows_without_bounds_have_no_bar():
    table = pd.DataFrame(
        {"estimate": [1, 2], "ci_low": [np.nan, 1.5], "ci_high": [np.nan, 3]}, index=["a", "b"]
    )
    ax = plot_intervals(table, None)
    assert np.array_equal(ax.collections[0].get_segments(), [[[1.5, 1], [3, 1]]])
    assert list(ax.lines[-1].get_xdata()) == [1, 2] and ax.yaxis_inverted()


@pytest.mark.parametrize("rows", [0, 5000])
def test_a_table_of_any_length_names_few_rows(rows):
    ax = plot_intervals(pd.DataFrame(np.ones((rows, 3)), columns=["estimate", "ci_low", "ci_high"]), None)
    assert len(ax.get_yticks()) <= 25 and len(ax.lines[-1].get_xdata()) == rows
