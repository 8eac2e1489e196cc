"""The textbook's dense Laplace deviance, set up from a fit's reported estimates. It shares no code with the engine."""

import numpy as np

from lmmkit.textbook.gradient import numerical_gradient
from lmmkit.textbook.laplace import laplace_deviance, log_density
from lmmkit.textbook.lmm import indicators


def root(covariance):
    values, vectors = np.linalg.eigh(covariance)
    return vectors * values.clip(0) ** 0.5


def effects_matrix(data, covariances, cov=None):
    """A = ZΛ, for covariance frames whose columns are the intercept and columns of the data.

    `cov` maps a grouping factor to a labelled covariance between its levels.
    """
    parts = [np.zeros((len(data), 0))]
    for group, covariance in covariances.items():
        Z, levels = indicators(data[group]), np.unique(data[group])
        if cov and group in cov:
            Z = Z @ root(cov[group].loc[levels, levels])
        columns = data.assign(Intercept=1.0)[covariance.columns].to_numpy(float) @ root(covariance)
        parts += [column[:, None] * Z for column in columns.T]
    return np.hstack(parts)


class DenseModel:
    """The deviance around a fit, as a function of its fixed part, its covariances and its ψ.

    The response is `data.y`. For a family that the textbook lacks, `ell` is its log-density as a function of η.
    """

    def __init__(self, fit, data, X, family, link=None, *, ell=None, cov=None, weights=1.0):
        self.data, self.family, self.link, self.covariances = data, family, link, fit.varcorr
        self.ell, self.cov, self.weights = ell, cov, weights
        self.o = X.to_numpy(float) @ fit.coef[X.columns].to_numpy()
        self.psi = 1 / fit.size if family == "negative_binomial" else fit.dispersion
        self.A = effects_matrix(data, self.covariances, cov)

    def __call__(self, shift=0.0, covariances=None, psi_times=1.0):
        A = effects_matrix(self.data, self.covariances | covariances, self.cov) if covariances else self.A
        psi = self.psi * psi_times
        ell = self.ell or log_density(self.family, self.data.y.to_numpy(float), psi, self.link, self.weights)
        return laplace_deviance(ell, self.o + shift, A)

    def gradient(self, columns):
        columns = np.asarray(columns, dtype=float)
        return numerical_gradient(lambda beta: self(columns @ beta), np.zeros(columns.shape[1]))

    def best_gain_from_variances(self, correlated=True):
        """The most that a small move of a variance parameter gains. Moves away from a boundary are tried too."""
        values = [self(psi_times=factor) for factor in (0.999, 1.001) if self.psi > 1e-6]
        for group, S in self.covariances.items():
            units = np.eye(len(S))
            pairs = [(a, b) for a in units for b in units if correlated or a @ b]
            for sign in (-1e-3, 1e-3):
                for a, b in pairs:
                    M = units + sign * np.outer(a, b)
                    values.append(self(covariances={group: 0 * S + M @ S.to_numpy() @ M.T}))
                    values.append(self(covariances={group: S + 1e-4 * np.outer(*[a + 500 * sign * b] * 2)}))
        return self() - min(values)
