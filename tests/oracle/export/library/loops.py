import math


def garch(theta, returns):
    variance, total = 1.0, 0.0
    for r in returns:
        total += math.log(variance) + r * r / variance
        variance = theta[0] + theta[1] * r * r + theta[2] * variance
    return total
