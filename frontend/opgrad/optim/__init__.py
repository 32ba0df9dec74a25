"""Optimisers, and schedules for their learning rates."""

from opgrad.optim import lr_scheduler, swa_utils
from opgrad.optim._adaptive import Adadelta, Adamax, NAdam, RAdam, Rprop
from opgrad.optim._first_order import SGD, Adagrad, Adam, AdamW, RMSprop
from opgrad.optim._lbfgs import LBFGS
from opgrad.optim._scipy import for_scipy
from opgrad.optim.optimizer import Optimizer

__all__ = [
    "LBFGS",
    "SGD",
    "Adadelta",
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
