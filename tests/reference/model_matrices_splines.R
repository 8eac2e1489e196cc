# Writes model_matrices_splines.json: R's B-spline bases at fitted and new values.
library(splines)
x <- c(0, 0, 0, 0, 0, 0, 0.4, 1.1, 2.5, 3, 4.2, 5.9, 7.3, 8.8, 10, 10)
new <- c(-1, 0, 0.2, 6, 10, 11.5)
calls <- c(
  "bs(x, knots = c(7, 3))", "bs(x, knots = 4)", "bs(x, df = 7)", "bs(10 - x, df = 7)", "bs(x, 5, intercept = TRUE)",
  "bs(x, df = 4, degree = 1)", "bs(x, df = 5, Boundary.knots = c(12, -2))", "bs(x, df = 5, Boundary.knots = c(1, 9))",
  "bs(x, knots = c(3, 3, 6))", "bs(x)", "bs(pmax(x, 5), df = 4)", "poly(x, 4)", "scale(x, center = FALSE)"
)
cases <- lapply(calls, function(call) {
  frame <- suppressWarnings(model.frame(as.formula(paste("~", call)), data.frame(x = x)))
  at <- function(x) unname(suppressWarnings(model.matrix(terms(frame), data.frame(x = x)))[, -1, drop = FALSE])
  list(call = call, fitted = at(x), new = at(new))
})
jsonlite::write_json(list(x = x, new = new, cases = cases), "model_matrices_splines.json", digits = 9, auto_unbox = TRUE)
