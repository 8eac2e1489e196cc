"""Kinships against their definitions, and the matching of a covariance to the groups."""

from functools import cache

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy import sparse
from test_candidates import standardised
from test_sources import by_mean, gappy

from lmmkit.inputs.kinship import kinship, pedigree_kinship

pytestmark = pytest.mark.filterwarnings("error")


def test_kinship_is_its_definition_for_any_table():
    x = gappy(30, 1100)
    x[:, 700], ids = x[:, 1], pd.Index([f"m{k}" for k in range(30)], name="mouse")
    Z = standardised(by_mean(x))
    x = np.column_stack([x, np.ones(30)])
    table = pd.DataFrame(x, ids).add_prefix("snp")
    for genotypes in (x, sparse.csr_array(x), table, table.reset_index()):
        K = kinship(genotypes)
        assert_allclose(K, Z @ Z.T / 1100, atol=1e-12)
        assert K.index.equals(K.columns) and K.index.equals(ids) == isinstance(genotypes, pd.DataFrame)
    with pytest.warns(UserWarning, match="most subjects: rare"):
        assert_allclose(kinship(table.assign(rare=table.snp1[:9])), K)
    for bad, message in [
        (table.assign(snp2="AA"), "'snp2'.*'AA'"),
        (table.assign(snp2=np.inf), "'snp2'.*infinite"),
        (table[:1].fillna(0), "varies"),
        (x[0], "subjects by markers"),
    ]:
        with pytest.raises(ValueError, match=message):
            kinship(bad)


@given(st.integers(0, 1000), st.sampled_from([np.nan, 0]))
def test_a_pedigree_in_any_order_gives_twice_the_coancestry(seed, unknown):
    rng = np.random.default_rng(seed)
    parents = {i: rng.integers(i, size=2) for i in range(1, 16)}

    @cache
    def coancestry(i, j):
        i, j = max(i, j), min(i, j)
        if j == 0:
            return 0
        return (1 + coancestry(*parents[i])) / 2 if i == j else sum(coancestry(k, j) for k in parents[i]) / 2

    table = pd.DataFrame(parents, ["sire", "dam"]).T.replace(0, unknown).rename_axis("id").reset_index()
    A = pedigree_kinship(table.sample(frac=1, random_state=seed))
    assert len(A) == 15
    assert_allclose(A, [[2 * coancestry(i, j) for j in A.columns] for i in A.index])


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        (["z a -", "a b -", "b a -"], "[ab] is its own ancestor"),
        (["a - -", "a b -"], "more than one row with the id a"),
        (["ann - -", "bea - Ann"], "'Ann' and 'ann'"),
        ([], "0 rows"),
    ],
)
def test_impossible_pedigrees_are_named(rows, message):
    with pytest.raises(ValueError, match=message):
        pedigree_kinship(pd.DataFrame([row.split() for row in rows], columns=["id", "sire", "dam"]))
