"""The scikit-learn estimators."""

import pickle
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from scipy.special import expit

import lmmkit as lk

sklearn = pytest.importorskip("sklearn")

from sklearn.datasets import load_iris, make_regression  # noqa: E402
from sklearn.feature_selection import SelectFromModel  # noqa: E402
from sklearn.linear_model import ElasticNet  # noqa: E402
from sklearn.model_selection import GridSearchCV, GroupKFold  # noqa: E402
from sklearn.pipeline import make_pipeline  # noqa: E402
from sklearn.preprocessing import StandardScaler  # noqa: E402
from sklearn.utils.estimator_checks import check_estimator  # noqa: E402

from lmmkit.sklearn import GLMMLassoClassifier, GLMMLassoRegressor  # noqa: E402

EXPECTED_FAILURES = {
    GLMMLassoRegressor: {
        "check_regressors_no_decision_function": "its y is a column of X, which lmmkit refuses as a leak"
    },
    GLMMLassoClassifier: {},
}
both = pytest.mark.parametrize("kind", EXPECTED_FAILURES)


def simulate(kind):
    rng, g = np.random.default_rng(0), np.repeat(np.arange(30), 8)
    X = rng.binomial(2, 0.3, size=(240, 25)).astype(np.int8)
    eta = 2.5 * (X[:, 3] - X[:, 7]) + 1.5 * rng.normal(size=30)[g]
    y = rng.normal(eta) if kind is GLMMLassoRegressor else np.where(rng.random(240) < expit(eta), "yes", "no")
    return X, y, np.char.add("g", g.astype(str))


@both
@pytest.mark.filterwarnings("ignore::sklearn.exceptions.SkipTestWarning", "ignore::lmmkit.ConvergenceWarning")
def test_check_estimator(kind):
    results = check_estimator(kind(), expected_failed_checks=EXPECTED_FAILURES[kind])
    assert {r["check_name"] for r in results if r["status"] == "xfail"} == set(EXPECTED_FAILURES[kind])


@both
def test_an_estimator_is_the_refit_for_any_storage(kind):
    X, y, groups = simulate(kind)
    family = "gaussian" if kind is GLMMLassoRegressor else "binomial"
    fit = lk.glmm_lasso("y ~ (1 | g)", pd.DataFrame({"y": y, "g": groups}), X, family=family).refit()
    frame = pd.DataFrame(X, index=np.arange(240)[::-1]).add_prefix("snp")
    for table in (X, sparse.csr_matrix(X), sparse.coo_array(X), frame):
        model = pickle.loads(pickle.dumps(kind().fit(table, y, groups=pd.Series(groups, frame.index))))
        mean = model.predict if family == "gaussian" else lambda *a, m=model: m.predict_proba(*a)[:, 1]
        assert np.flatnonzero(model.coef_).tolist() == [3, 7]
        assert np.allclose(mean(table, groups), fit.fitted, atol=1e-5)
        assert np.allclose(mean(table), mean(table, ["new"] * 240))


@both
def test_groups_are_routed_through_a_search_a_pipeline_and_a_selector(kind):
    X, y, groups = simulate(kind)
    with sklearn.config_context(enable_metadata_routing=True):
        grid = {f"{kind.__name__.lower()}__alpha": [0.02, 5.0]}
        search = GridSearchCV(
            make_pipeline(StandardScaler(), kind()), grid, cv=GroupKFold(3), error_score="raise"
        )
        best = search.fit(X, y, groups=groups).best_estimator_[-1]
        selector = SelectFromModel(kind()).fit(X, y, groups=groups)
    assert best.alpha_ == pytest.approx(0.02) and best.model_.varcorr["groups"].iloc[0, 0] > 0.5
    assert selector.get_support(indices=True).tolist() == [3, 7] and selector.estimator_.model_.varcorr


@pytest.mark.parametrize(("l1_ratio", "unit"), [(1, 1), (0.5, 50), (0.1, 0.2)])
def test_alpha_and_l1_ratio_are_scikit_learns(l1_ratio, unit):
    X, y, _ = simulate(GLMMLassoRegressor)
    ours = GLMMLassoRegressor(0.05, l1_ratio=l1_ratio, standardize=False).fit(X, unit * y)
    theirs = ElasticNet(0.05, l1_ratio=l1_ratio, tol=1e-12).fit(X, unit * y)
    assert np.allclose(ours.coef_, theirs.coef_, atol=1e-5 * unit) and ours.alpha_ == pytest.approx(0.05)
    assert np.allclose(ours.predict(X), theirs.predict(X), atol=1e-4 * unit)


@both
def test_groups_are_routed_to_every_prediction(kind):
    X, y, groups = simulate(kind)
    with sklearn.config_context(enable_metadata_routing=True):
        pipeline = make_pipeline(StandardScaler(), kind()).fit(X, y, groups=groups)
        for name in {"predict", "predict_proba", "decision_function"} & set(dir(kind)):
            direct = getattr(pipeline[-1], name)(pipeline[0].transform(X), groups)
            assert np.array_equal(getattr(pipeline, name)(X, groups=groups), direct)
        assert pipeline.score(X, y, groups=groups) > pipeline.score(X, y)


def test_a_kinship_predicts_new_groups_and_gaps_are_filled():
    X, y, groups = simulate(GLMMLassoRegressor)
    X, ids = np.where(np.eye(*X.shape), np.nan, X), [*np.unique(groups), "twin"]
    K = pd.DataFrame(np.eye(31), ids, ids)
    K.loc["twin", "g0"] = K.loc["g0", "twin"] = 1
    model, plain = (sklearn.clone(GLMMLassoRegressor(cov=cov)).fit(X, y, groups=groups) for cov in (K, None))
    assert np.allclose(model.predict(X, groups), plain.model_.fitted, atol=1e-3)
    assert np.allclose(model.predict(X[:8], ["twin"] * 8), plain.model_.fitted[:8], atol=1e-3)
    with pytest.raises(ValueError, match="needs groups"):
        model.fit(X, y)


def test_perfect_data_are_predicted_perfectly():
    X, species = load_iris(return_X_y=True)
    assert GLMMLassoClassifier().fit(X, species == 0).score(X, species == 0) == 1
    X, y, coef = make_regression(100, 20, n_informative=3, coef=True, random_state=0)
    assert np.allclose(GLMMLassoRegressor().fit(X, y).coef_, coef, atol=1e-3)


def test_bad_input_is_named():
    X, y, groups = simulate(GLMMLassoRegressor)
    for model, labels, match in [
        (GLMMLassoRegressor(-1), groups, "alpha"),
        (GLMMLassoRegressor(), groups[1:], "240 rows"),
        (GLMMLassoRegressor(), [None, *groups[1:]], "missing in row 0"),
    ]:
        with pytest.raises(ValueError, match=match):
            model.fit(X, y, groups=labels)


def test_lmmkit_imports_without_scikit_learn():
    code = "import sys; sys.modules['sklearn'] = None; import lmmkit; print(lmmkit.multi_split.__name__)"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "multi_split"
