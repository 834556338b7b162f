#!/bin/sh
# A clamped circular plate under uniform pressure. Put your own solver in its place.
LC_ALL=C awk '
    { given[$1] = $2 }
    END {
        a = given["radius"]; t = given["thickness"]; p = given["pressure"]
        rigidity = given["modulus"] * t^3 / (12 * (1 - given["poisson"]^2))
        printf "place,stress\nedge,%.12g\n", 3 * p * a^2 / (4 * t^2) > "results.csv"
        printf "largest deflection: %.12g m\n", p * a^4 / (64 * rigidity)
    }
' "$1"
