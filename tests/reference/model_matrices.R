# Writes model_matrices.json: a simulated table, and what lme4 makes of awkward formulas on it.
# Each column is summarised by its product with the table's `probe`. Run from this folder.
library(lme4)
library(splines)
set.seed(1)
n <- 96
d <- data.frame(
  y = round(rnorm(n), 2), x = round(runif(n, 1, 5), 2), Solar.R = round(runif(n, 1, 9), 2),
  k = sample(1:6, n, TRUE), yield = round(rnorm(n), 2), flag = runif(n) < 0.5,
  a = sample(c("p", "q", "r"), n, TRUE), b = sample(c("u", "v"), n, TRUE),
  class = sample(c("lo", "mid", "hi", "top"), n, TRUE), g = sample(1:5, n, TRUE), probe = round(rnorm(n), 2)
)
d$y[c(3, 50)] <- NA
d$yield[7] <- NA
d$a[11] <- NA
table <- d
d$class <- ordered(d$class, c("lo", "mid", "hi", "top"))

fixed <- c(
  "1", "0 + x", "x - 1", "-1 + a", "a * b", "0 + a * b", "0 + a:b", "a:b", "a / b", "a / x - 1", "x:a", "x + x:a",
  "0 + x + a + b", "a * b * x", "a * b * x - a:b:x", "(a + b + x)^2", "(a + b)^2 - b:a", "x^2", "(a + b):x",
  "(a + b) / x", "x:Solar.R + x:a", "a + (b - a)", "(x + (b + 0))", "x + -1", "class", "0 + class", "class * x",
  "flag", "0 + flag", "x:flag", "flag * a", "I(k^2)", "I(k^-1)", "I(-k^2)", "I(2^k^0.5)", "I(k %% 2) + I(k %/% 2)",
  "I(x > 2 & k < 4)", "I(x > 2 & !k < 4)", "I(a == 'q')", "I(class != 'hi' & b == 'v')", "I(k %in% c(1, 4))",
  "I(class %in% c('lo', 'top'))", "I((x > 2) * (x - 2))", "ifelse(yield > 0, log(abs(yield)), 0)", "pmin(x, 3)",
  "log(Solar.R) + sqrt(x) + exp(yield)", "log(x, 2) + log10(Solar.R) + log1p(k)", "log(x, base = 3)",
  "scale(x)", "scale(yield)", "scale(x, scale = FALSE)", "scale(x, center = F)", "scale(log(x)):a",
  "I(x - mean(x))", "I(yield - mean(yield, na.rm = TRUE))",
  "I(scale(x)^2)", "poly(x, 3)", "poly(x, degree = 2) * b", "poly(k, 2, raw = TRUE)",
  "bs(x, df = 5)", "bs(x, knots = c(2, 3), degree = 2)", "factor(k)", "as.factor(k) + b", "ordered(k)",
  "factor(x > 3)", "factor(round(x))", "factor(a, levels = c('r', 'p', 'q'))", "relevel(factor(a), ref = 'q')",
  "C(factor(a), contr.sum)", "C(factor(k), contr.helmert)", "sin(2 * pi * x) + cos(2 * pi * x)",
  "x + offset(log(k))", "offset(x) + offset(yield)", "`x` + `Solar.R`"
)
random <- c(
  "(x | g)", "(x + Solar.R || g)", "(0 + a | g)", "(a * x | g)", "(1 | g) + (0 + x | g)", "(1 | g/a)",
  "(1 | g/a/b)", "(x | g:b)", "(1 | g) + (1 | k)", "(x - 1 | g)", "(poly(x, 2) | g)", "(flag | a:b)"
)
one <- function(text) {
  parts <- suppressMessages(lFormula(as.formula(text), d, control = lmerControl(check.nobs.vs.nRE = "ignore")))
  probe <- d[rownames(parts$fr), "probe"]
  offset <- model.offset(parts$fr)
  list(
    formula = text, n = nrow(parts$X), X = I(unname(drop(probe %*% parts$X))), offset = sum(offset * probe),
    groups = lapply(parts$reTrms$flist, nlevels), Z = I(sort(as.vector(parts$reTrms$Zt %*% probe)))
  )
}
cases <- lapply(c(paste("y ~", fixed, "+ (1 | g)"), paste("y ~ x +", random)), one)
jsonlite::write_json(list(table = as.list(table), cases = cases), "model_matrices.json", auto_unbox = TRUE, digits = 10, na = "null")
