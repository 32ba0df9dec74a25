"""Optimisers, and schedules for their learning rates."""

from opgrad import _compat
from opgrad.optim import lr_scheduler, swa_utils
from opgrad.optim._adafactor import Adafactor
from opgrad.optim._adaptive import ASGD, Adadelta, Adamax, NAdam, RAdam, Rprop
from opgrad.optim._first_order import SGD, Adagrad, Adam, AdamW, RMSprop
from opgrad.optim._lbfgs import LBFGS
from opgrad.optim._scipy import for_scipy
from opgrad.optim.optimizer import Optimizer

__all__ = [
    "ASGD",
    "LBFGS",
    "SGD",
    "Adadelta",
    "Adafactor",
    "Adagrad",
    "Adam",
    "AdamW",
    "Adamax",
    "NAdam",
    "Optimizer",
    "RAdam",
    "RMSprop",
    "Rprop",
    "for_scipy",
    "lr_scheduler",
    "swa_utils",
]


__getattr__ = _compat.getattr_of(__name__)
