"""Tables as people bring them, through lmer and glmer: the clean table's result, or a message that names the cause."""

import io
import warnings

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import lmmkit as lk
from lmmkit.results.identification import Unidentified

pytestmark = pytest.mark.filterwarnings("ignore:Overdispersion")
FAMILIES = ["gaussian", "binomial", "poisson", "negative_binomial", "gamma"]
FORMULA = "y ~ x + arm + (x | g)"
seeds, families = st.integers(0, 10_000), st.sampled_from(FAMILIES)


def study(family="gaussian", seed=0, groups=20, rows=10):
    rng = np.random.default_rng(seed)
    g = np.arange(groups).repeat(rows)
    x, arm = (
        rng.integers(-8, 9, len(g)) / 4,
        rng.choice(["a", "b"], len(g)),
    )  # Quarters survive a shift by 1e9.
    b = rng.normal(size=(groups, 2)) * [0.7, 0.4]
    eta = 0.3 + 0.4 * x + 0.3 * (arm == "b") + b[g, 0] + b[g, 1] * x
    y = {
        "gaussian": np.round((eta + rng.normal(size=len(g))) * 1024) / 1024,
        "binomial": rng.binomial(1, 1 / (1 + np.exp(-eta))),
        "poisson": rng.poisson(np.exp(eta)),
        "negative_binomial": rng.poisson(rng.gamma(2, np.exp(eta) / 2)),
        "gamma": rng.gamma(4, np.exp(eta) / 4),
    }[family]
    return pd.DataFrame({"y": y, "x": x, "arm": arm, "g": g})


def fit(data, family="gaussian", formula=FORMULA):
    return lk.lmer(formula, data) if family == "gaussian" else lk.glmer(formula, data, family)


def assert_same_tests(a, b, terms=slice(None)):
    columns = ["df", "statistic"]
    np.testing.assert_allclose(a.table.loc[terms, columns], b.table.loc[terms, columns], rtol=2e-3, atol=1e-4)
    assert a.singular == b.singular


@given(seeds, families)
def test_row_order_and_index_do_not_matter(seed, family):
    data = study(family, seed)
    shuffled = data.sample(frac=1, random_state=seed)
    clean, other = fit(data, family), fit(shuffled.set_axis(["same"] * len(data)), family)
    assert other.loglik == pytest.approx(clean.loglik, abs=1e-6)
    assert_same_tests(clean, other)
    assert (other.fitted.index == "same").all()
    np.testing.assert_allclose(other.fitted, clean.fitted[shuffled.index], rtol=1e-4, atol=1e-5)


@given(seeds, families, st.sampled_from(["text", "dates", "unused levels"]))
def test_group_labels_do_not_matter(seed, family, kind):
    data, order = study(family, seed), np.random.default_rng(seed).permutation(20)
    names = (
        pd.date_range("2020-01-01", periods=20) if kind == "dates" else pd.Index([f"s{k}" for k in range(20)])
    )
    labels = names[order][data["g"]]
    labels = pd.Categorical(labels, ["unused", *names]) if kind == "unused levels" else labels
    clean, other = fit(data, family), fit(data.assign(g=labels), family)
    assert_same_tests(clean, other)
    np.testing.assert_allclose(other.ranef["g"].loc[names[order]], clean.ranef["g"], atol=1e-4)


@given(seeds, families, st.sampled_from([1e-9, 1e9]))
def test_scaling_a_column_scales_its_estimates(seed, family, unit):
    data = study(family, seed)
    clean, other = fit(data, family), fit(data.assign(x=data["x"] * unit), family)
    assert_same_tests(clean, other)
    assert other.se["x"] * unit == pytest.approx(clean.se["x"], rel=1e-3)
    np.testing.assert_allclose(
        other.varcorr["g"] * np.outer([1, unit], [1, unit]), clean.varcorr["g"], atol=1e-4
    )


@given(seeds, families, st.sampled_from([2010, 1e9]))
def test_a_random_slope_on_a_year_or_a_timestamp(seed, family, origin):
    data = study(family, seed)
    clean, other = fit(data, family), fit(data.assign(x=data["x"] + origin), family)
    assert other.loglik == pytest.approx(clean.loglik, abs=1e-5)
    assert_same_tests(clean, other, ["x", "arm[T.b]"])
    np.testing.assert_allclose(other.fitted, clean.fitted, rtol=1e-4, atol=1e-4)
    assert other.varcorr["g"].loc["x", "x"] == pytest.approx(clean.varcorr["g"].loc["x", "x"], abs=1e-4)


@given(
    seeds, st.sampled_from([("gaussian", 0), ("gaussian", 1e9), ("gamma", 0)]), st.sampled_from([1e-9, 1e9])
)
def test_the_units_of_the_response_do_not_matter(seed, kind, unit):
    family, origin = kind
    data, unit = study(family, seed), 1 if origin else unit
    clean, other = fit(data, family), fit(data.assign(y=data["y"] * unit + origin), family)
    assert_same_tests(clean, other, ["x", "arm[T.b]"])
    assert other.sigma == pytest.approx(clean.sigma * (unit if family == "gaussian" else 1), rel=1e-4)


@pytest.mark.parametrize("change", [{"x": 1e9}, {"y": 1e9}])
def test_the_bootstrap_survives_a_large_origin(change):
    data = study(groups=30)
    shifted = data.assign(**{name: data[name] + origin for name, origin in change.items()})
    rows = ["x", "sd(x | g)", "sigma(Residual)"]
    clean, other = (fit(table).confint("bootstrap", n=150).loc[rows] for table in (data, shifted))
    np.testing.assert_allclose(other, clean, atol=0.07)


@pytest.mark.parametrize("convert", ["object", "numpy_nullable", "pyarrow"])
def test_dtypes_and_empty_rows(convert):
    if convert == "pyarrow":
        pytest.importorskip("pyarrow")
    data = study()
    padded = data.reindex(range(-2, 203))
    other = fit(
        padded.astype(object) if convert == "object" else padded.convert_dtypes(dtype_backend=convert)
    )
    assert_same_tests(fit(data), other)
    assert other.fitted.index.equals(data.index)
    assert "200 used, 5 dropped" in str(other.summary())
    assert (other.info["rows_used"], other.info["rows_dropped"]) == (200, 5)


@pytest.mark.parametrize("labels", [[False, True], ["alive", "dead"]])
def test_the_summary_says_which_level_counts_as_one(labels):
    data = study("binomial")
    other = fit(data.assign(y=np.array(labels)[data["y"]]), "binomial")
    assert_same_tests(fit(data, "binomial"), other)
    assert f"y = {labels[1]} counts as 1" in str(other.summary())


def test_a_collinear_term_is_dropped_by_name():
    data = study()
    with pytest.warns(UserWarning, match="twice"):
        other = lk.lmer("y ~ x + twice + arm + (x | g)", data.assign(twice=2 * data["x"]))
    assert_same_tests(fit(data), other)


@pytest.mark.parametrize("family", FAMILIES)
def test_a_variance_of_zero_is_a_normal_result(family):
    copies = pd.concat([study(family).assign(g=k) for k in range(4)])
    singular, plain = lk.glmer(FORMULA, copies, family), lk.glmer("y ~ x + arm", copies, family)
    assert singular.converged and singular.singular and not plain.singular
    assert "singular" in str(singular.summary()) and "singular" not in str(plain.summary())
    columns = ["estimate", "se", "ci_low", "ci_high"]  # Identical groups leave each interval on its floor.
    np.testing.assert_allclose(singular.table[columns], plain.table[columns], atol=2e-3)
    with pytest.warns(UserWarning, match=r"no Wald interval: sd\(Intercept \| g\)"):
        assert singular.confint().loc["x"].notna().all()
    assert singular.confint("bootstrap", n=10).loc["sd(x | g)"].notna().all()


@pytest.mark.parametrize("nagq", [1, 9])
@pytest.mark.parametrize(
    ("family", "link", "response", "cause"),
    [
        *[("binomial", link, "x > 0", "'x'") for link in ("logit", "probit", "cloglog")],
        ("binomial", None, "y * (arm == 'a')", "arm"),
        ("poisson", None, "y * (arm == 'a')", "arm"),
        ("negative_binomial", None, "y * (arm == 'a')", "arm"),
        ("binomial", None, "g % 2", "groups"),
    ],
)
def test_separation_is_named(family, link, response, cause, nagq):
    data = study(family)
    data["y"] = data.eval(response, engine="python")
    with pytest.warns(lk.ConvergenceWarning, match=f"separation.*{cause}") as caught:
        failed = lk.glmer("y ~ x + arm + (1 | g)", data, family, link=link, nagq=nagq)
    assert caught[0].filename == __file__
    assert not failed.converged
    assert "separation" in str(failed.summary())
    assert "estimates stand" not in str(failed) and np.isfinite([*failed.coef, failed.loglik]).all()
    # With one arm empty, the other still determines the intercept and the slope.
    tested = [cause == "arm", cause == "arm", False]
    assert (
        failed.table["p_value"].notna().tolist() == failed.confint()["ci_low"][:3].notna().tolist() == tested
    )
    assert failed.term_tests()["p_value"].notna().tolist() == tested[1:]


@given(seeds, families, st.integers(3, 6), st.integers(2, 5))
def test_tiny_tables_never_give_a_silent_nan(seed, family, groups, rows):
    data = study(family, seed, groups, rows)
    if data["y"].nunique() == 1:
        return
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        try:
            small = fit(data, family)
        except Unidentified:
            return
        table = small.table
    assert small.converged != any(w.category is lk.ConvergenceWarning for w in caught)
    assert not any(w.category is RuntimeWarning for w in caught)
    assert (table.notna().all(axis=None) or not small.converged) and (table["se"] > 0).all()


@pytest.mark.parametrize(
    ("family", "change", "message"),
    [
        ("poisson", {"y": lambda d: d["y"] - 1}, "'y'.*-1.*negative"),
        ("poisson", {"y": lambda d: d["y"] + 0.5}, "'y'.*fractional"),
        ("binomial", {"y": lambda d: d["y"] * 0.3}, "'y'.*0.3.*trials"),
        ("gamma", {"y": lambda d: -d["y"]}, "'y'.*positive"),
        ("gaussian", {"y": 1.0}, "'y' is constant"),
        ("gaussian", {"g": 1}, "'g' has only one level"),
        ("gaussian", {"g": np.arange(200)}, "'g' has one row per level"),
        ("gaussian", {"x": lambda d: d["x"].replace(0, np.inf)}, "'x'.*infinite"),
    ],
)
def test_impossible_data_are_refused(family, change, message):
    with pytest.raises(ValueError, match=message):
        fit(study(family).assign(**change), family)


@pytest.mark.parametrize(("options", "message"), [({"sep": ";"}, "sep="), ({"decimal": ","}, "text")])
def test_another_locale_is_not_misread(options, message):
    with pytest.raises(ValueError, match=message):
        fit(pd.read_csv(io.StringIO(study().to_csv(index=False, **options))))


@pytest.mark.parametrize("groups", [10, 40])
def test_labels_stay_text(groups):
    data = study(groups=groups)
    odd = {"y": r"$\y$", "x": r"<b>$\x$", "g": r"<i>$\g$"}
    data = data.assign(g=r"$\no" + data["g"].astype(str) + "$").rename(columns=odd)
    y, x, g = ("`" + name.replace("\\", "\\\\") + "`" for name in odd.values())
    result = lk.lmer(f"{y} ~ {x} + (0 + {x} | {g})", data)
    for html in (result._repr_html_(), result.summary()._repr_html_()):
        assert "&lt;b&gt;" in html and "<b>" not in html and "<i>" not in html
    for plot in (result.plot_effects, result.plot_ranef, result.plot_residuals):
        figure = plot().figure
        figure.canvas.draw()  # Read as mathematics, these labels would raise here.
        plt.close(figure)
