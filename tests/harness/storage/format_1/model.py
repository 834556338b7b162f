import math


def response(x):
    return math.exp(0.3 * x[0]) + x[0] * x[1]
