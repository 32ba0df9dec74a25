"""Derivatives of recorded computations."""

from opgrad import _compat
from opgrad._grad_mode import enable_grad, inference_mode, no_grad, set_grad_enabled
from opgrad.autograd import forward_ad, function, functional
from opgrad.autograd._anomaly import detect_anomaly, set_detect_anomaly
from opgrad.autograd._grad import grad
from opgrad.autograd._gradcheck import GradcheckError, gradcheck, gradgradcheck
from opgrad.autograd._variable import Variable
from opgrad.autograd.function import Function
from opgrad_runtime.autograd.reverse import backward

__all__ = [
    "Function",
    "GradcheckError",
    "Variable",
    "backward",
    "detect_anomaly",
    "enable_grad",
    "forward_ad",
    "function",
    "functional",
    "grad",
    "gradcheck",
    "gradgradcheck",
    "inference_mode",
    "no_grad",
    "set_detect_anomaly",
    "set_grad_enabled",
]

__getattr__ = _compat.getattr_of(__name__)
