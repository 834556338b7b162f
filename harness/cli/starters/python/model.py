"""A cantilever with a rectangular section and a load at its tip, in SI units."""

LENGTH, WIDTH = 1.0, 0.04


def cantilever(height: float, load: float, modulus: float) -> dict[str, float]:
    """Takes one argument per input, by name. Returns a number, or a dict of named numbers."""
    inertia = WIDTH * height**3 / 12
    return {
        "deflection": load * LENGTH**3 / (3 * modulus * inertia),
        "stress": load * LENGTH * height / (2 * inertia),
    }
