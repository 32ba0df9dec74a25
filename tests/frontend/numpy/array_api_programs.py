"""SciPy's and scikit-learn's functions on tensors, against themselves on arrays."""

import importlib.util

import numpy as np
from numpy.testing import assert_allclose
from scipy import cluster, fft, integrate, signal, special, stats
from scipy.spatial.transform import Rotation

import opgrad

CALLS = """
special.logsumexp(x); special.softmax(m, axis=1); special.log_softmax(x); special.erf(x)
special.gammaln(x); special.xlogy(2, x); special.rel_entr(x, x[::-1]); special.j0(x)
special.expit(x); stats.skew(x); stats.kurtosis(m); stats.entropy(x); stats.zscore(x); stats.sem(x)
stats.gmean(x); stats.hmean(x); stats.variation(x); stats.moment(x, 3); stats.tmean(x, (0.5, 2))
stats.circmean(x); stats.boxcox_llf(0.5, x); stats.differential_entropy(x)
stats.describe(x).variance; integrate.trapezoid(x)
integrate.cumulative_trapezoid(x, x * x)
integrate.cumulative_simpson(x); signal.fftconvolve(x, x[:3]); fft.rfft(x).imag; fft.fftn(m).real
cluster.vq.whiten(m); Rotation.from_rotvec(x[:3]).apply(x[3:])
Rotation.from_quat(x[:4]).as_matrix(); Rotation.from_euler("xyz", x[:3]).as_rotvec()
"""
SKLEARN_CALLS = """
metrics.r2_score(x, x * x, multioutput="raw_values"); metrics.pairwise.rbf_kernel(m)
metrics.pairwise.cosine_similarity(m); preprocessing.normalize(m)
preprocessing.MinMaxScaler().fit_transform(m)
decomposition.PCA(1, svd_solver="full").fit_transform(m)
linear_model.Ridge(solver="svd").fit(m, x[:3]).predict(m)
"""
POINT = np.array([0.7, 1.3, 0.4, 2.1, 0.9, 1.6])
scope = {
    each.__name__.split(".")[1]: each for each in (cluster, fft, integrate, signal, special, stats)
}
scope["Rotation"] = Rotation
if importlib.util.find_spec("sklearn"):
    import sklearn

    sklearn.set_config(array_api_dispatch=True)
    for name in ("decomposition", "linear_model", "metrics", "preprocessing"):
        scope[name] = importlib.import_module(f"sklearn.{name}")
    CALLS += SKLEARN_CALLS.lstrip()


def check(call):
    def function(x):
        return eval(call, scope | {"x": x, "m": x.reshape(3, 2)})

    x = opgrad.tensor(POINT, requires_grad=True)
    assert_allclose(function(x).detach().numpy(), function(POINT), atol=1e-12, err_msg=call)
    assert function(x).requires_grad, call
    assert opgrad.autograd.gradcheck(function, x), call


if __name__ == "__main__":
    for call in CALLS.strip().replace("\n", "; ").split("; "):
        check(call)
