# Writes cases.json: ordinal::clmm's and glmmTMB's fits to the simulated table. Run it in this folder.
library(ordinal)
library(glmmTMB)
d <- read.csv("simulated.csv")
cases <- list()
add <- function(formula, family, nagq, weights, fit, coef, se, ...) {
  cases[[length(cases) + 1]] <<- list(
    formula = formula, family = family, nagq = nagq, weights = weights,
    loglik = as.numeric(logLik(fit)), coef = as.list(coef), se = as.list(se), ...
  )
}
ordinal <- function(random, nagq = 1, weights = NA) {
  w <<- if (is.na(weights)) rep(1, nrow(d)) else d[[weights]]
  fit <- clmm(as.formula(paste("factor(rating) ~ x + arm +", random)), d[names(d) != "w"], weights = w, nAGQ = nagq)
  add(paste("rating ~ x + arm +", random), "ordinal", nagq, weights, fit, fit$beta,
      sqrt(diag(vcov(fit)))[names(fit$beta)], thresholds = unname(fit$alpha))
}
inflated <- function(response, random, weights = NA) {
  formula <- paste(response, "~ x + arm +", random)
  d$w <- if (is.na(weights)) 1 else d[[weights]]
  fit <- glmmTMB(as.formula(formula), d, if (response == "count") poisson else nbinom2, ziformula = ~1, weights = w)
  family <- if (response == "count") "zero_inflated_poisson" else "zero_inflated_negative_binomial"
  add(formula, family, 1, weights, fit, fixef(fit)$cond[-1], sqrt(diag(vcov(fit)$cond))[-1],
      zero_probability = unname(plogis(fixef(fit)$zi)))
}
for (random in c("(1 | g)", "(x | g)", "(1 | g) + (1 | h)")) {
  ordinal(sub("(x |", "(1 + x |", random, fixed = TRUE))
  inflated("count", random)
  inflated("spread", random)
}
ordinal("(1 | g)", nagq = 9)
ordinal("(1 | g)", weights = "w")
inflated("count", "(1 | g)", weights = "w")
inflated("spread", "(1 | g)", weights = "w")
jsonlite::write_json(cases, "cases.json", auto_unbox = TRUE, digits = 10, pretty = TRUE, na = "null")
