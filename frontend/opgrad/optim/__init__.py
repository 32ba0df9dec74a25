"""Optimisers, and schedules for their learning rates."""

from opgrad.optim import lr_scheduler
from opgrad.optim._first_order import SGD, Adagrad, Adam, AdamW, RMSprop
from opgrad.optim._lbfgs import LBFGS
from opgrad.optim._scipy import for_scipy
from opgrad.optim.optimizer import Optimizer

__all__ = [
    "LBFGS",
    "SGD",
    "Adagrad",
    "Adam",
    "AdamW",
    "Optimizer",
    "RMSprop",
    "for_scipy",
    "lr_scheduler",
]
