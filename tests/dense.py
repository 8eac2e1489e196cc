"""The Laplace deviance by dense algebra and numerical derivatives. It shares no code with lmmkit."""

import numpy as np
from scipy import special

MEANS = {"logit": special.expit, "probit": special.ndtr, "cloglog": lambda eta: -np.expm1(-np.exp(eta))}


def log_density(family, link, y, eta, psi):
    if family == "gaussian":
        return -((y - eta) ** 2 / psi + np.log(2 * np.pi * psi)) / 2
    if family == "binomial":
        return np.log(np.where(y == 1, MEANS[link](eta), 1 - MEANS[link](eta)))
    mu, k = np.exp(eta), 1 / psi
    if family == "poisson":
        return y * eta - mu - special.gammaln(y + 1)
    if family == "gamma":
        return k * np.log(k * y / mu) - k * y / mu - np.log(y) - special.gammaln(k)
    return -np.log(y + k) - special.betaln(k, y + 1) - k * np.log1p(mu / k) + y * np.log(mu / (k + mu))


def effects_matrix(data, covariances):
    """A = ZΛ, for covariance frames whose columns are the intercept and columns of the data."""
    parts = [np.zeros((len(data), 0))]
    for group, covariance in covariances.items():
        values, vectors = np.linalg.eigh(covariance)
        columns = data.assign(Intercept=1.0)[covariance.columns].to_numpy() @ (
            vectors * values.clip(0) ** 0.5
        )
        parts += [columns * (data[group] == level).to_numpy()[:, None] for level in data[group].unique()]
    return np.hstack(parts)


def deviance(family, link, y, o, A, psi, h=0.01):
    u, shifts = np.zeros(A.shape[1]), h * np.arange(-2, 3)[:, None]
    for _ in range(100):
        values = log_density(family, link, y, o + A @ u + shifts, psi)
        s, w = [1, -8, 0, 8, -1] @ values / (12 * h), [1, -16, 30, -16, 1] @ values / (12 * h * h)
        H = np.eye(len(u)) + A.T * w @ A
        step = np.linalg.solve(H, A.T @ s - u)
        if np.abs(step).max(initial=0) < 1e-10:
            return -2 * values[2].sum() + u @ u + np.linalg.slogdet(H)[1]
        u += step / max(1, np.abs(A @ step).max())
    raise AssertionError("The dense search for the mode failed.")


class DenseModel:
    """The deviance around a fit, as a function of its fixed part, its covariances and its ψ."""

    def __init__(self, fit, data, X, family, link=None):
        self.data, self.family, self.link, self.covariances = data, family, link, fit.varcorr
        self.o = X.to_numpy() @ fit.coef[X.columns].to_numpy()
        self.psi = 1 / fit.size if family == "negative_binomial" else fit.dispersion
        self.A = effects_matrix(data, self.covariances)

    def __call__(self, shift=0.0, covariances=None, psi_times=1.0):
        A = self.A if covariances is None else effects_matrix(self.data, self.covariances | covariances)
        return deviance(
            self.family, self.link, self.data.y.to_numpy(), self.o + shift, A, self.psi * psi_times
        )

    def gradient(self, columns):
        return np.array([(self(1e-4 * x) - self(-1e-4 * x)) / 2e-4 for x in np.asarray(columns).T])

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
