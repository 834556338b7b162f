#!/bin/sh
echo "using $LICENCE_TOKEN" >&2
awk "BEGIN { if ($1 > 0.8) exit 1; printf \"twice %.17g\nsquare %.17g\n\", 2 * $1, $1 * $1 }"
