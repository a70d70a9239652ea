#!/bin/sh
# The prices and Greeks, against their closed forms.
# shellcheck source=test/examples/support/common.sh
. "$(dirname "$0")/support/common.sh"

# The normal distribution is 1/2 + density(x) (x + x^3/3 + x^5/(3 5) + ...).
agrees_with_closed_forms() {
    awk 'function density(x) { return exp(-x * x / 2) / sqrt(2 * atan2(0, -1)) }
         function cdf(x,    sum, term, n) {
             term = x
             for (n = 3; n < 200; n += 2) { sum += term; term *= x * x / n }
             return 0.5 + density(x) * sum
         }
         function expect(got, wanted) { if (got !~ /[0-9]/ || (got - wanted) ^ 2 > 1e-12) wrong++ }
         BEGIN { spot = 100; volatility = 0.2; years = 0.5; rate = 0.05 }
         NR > 1 {
             s = volatility * sqrt(years)
             d1 = (log(spot / $1) + rate * years) / s + s / 2
             paid = $1 * exp(-rate * years) * cdf(d1 - s)
             expect($2, spot * cdf(d1) - paid)
             expect($3, cdf(d1))
             expect($4, density(d1) / (spot * s))
             expect($5, spot * density(d1) * sqrt(years))
             expect($6, -spot * density(d1) * s / (2 * years) - rate * paid)
             expect($7, years * paid)
         }
         END { exit wrong || NR != 6 }' "$work/out"
}

capture "$programs/black_scholes"
check "names its columns" printed '^strike +price +delta +gamma +vega +theta +rho$'
check "agrees with the closed forms" agrees_with_closed_forms
finish
