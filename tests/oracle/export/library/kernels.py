import numpy as np
import scipy.special

calls = []


def lambertw(x):
    calls.append(x)
    return scipy.special.lambertw(x).real


def invert(a):
    calls.append(a)
    return np.linalg.inv(a)
