# Writes lme4_after.json: lmerTest's type II tests, emmeans' means and pairs, and lme4's profile intervals.
# Run from this folder. A GLMM's term tests are Wald's, for terms that no other contains.
suppressMessages({library(lmerTest); library(emmeans)})
emm_options(lmer.df = "satterthwaite", lmerTest.limit = 1e5, msg.interaction = FALSE)
tight <- list(xtol_abs = 1e-8, ftol_abs = 1e-10)

case <- function(id, package, name, formula, factor, by = NULL, at = NULL, factors = c(), family = "gaussian",
                 subset = NULL, thin = 0, profile = TRUE) {
  message(id)
  data(list = name, package = package, envir = environment())
  table <- as.data.frame(get(name))
  # `thin` unbalances a designed experiment, by dropping every row whose number is a multiple of it.
  if (thin) table <- table[seq_len(nrow(table)) %% thin != 0, ]
  if (!is.null(subset)) table <- table[eval(parse(text = subset), table), ]
  for (column in factors) table[[column]] <- factor(table[[column]], ordered = FALSE)
  if (family == "gaussian") {
    fit <- do.call(lmer, list(as.formula(formula), table, control = lmerControl(optCtrl = tight)))
    tests <- anova(fit, type = 2)
    terms <- data.frame(term = rownames(tests), statistic = tests$`F value`, df = tests$NumDF,
                        df_den = tests$DenDF, p_value = tests$`Pr(>F)`)
  } else {
    fit <- do.call(glmer, list(as.formula(formula), table, family, control = glmerControl("bobyqa", tolPwrss = 1e-9)))
    own <- which(attr(model.matrix(fit), "assign") == match(factor, attr(terms(fit), "term.labels")))
    wald <- drop(fixef(fit)[own] %*% solve(as.matrix(vcov(fit))[own, own], fixef(fit)[own]))
    terms <- data.frame(term = factor, statistic = wald / length(own), df = length(own))
  }
  grid <- emmeans(fit, factor, by = by, at = if (is.null(at)) list() else at, data = table, nesting = NULL)
  columns <- function(result, names) setNames(as.data.frame(result)[-seq_len(ncol(result) - length(names))], names)
  means <- columns(summary(grid, type = "response"), c("estimate", "se", "df", "ci_low", "ci_high"))
  differences <- summary(pairs(grid), infer = TRUE)
  pairs <- columns(differences, c("estimate", "se", "df", "ci_low", "ci_high", "statistic", "p_value"))
  ends <- NULL
  if (profile) {
    ends <- suppressWarnings(suppressMessages(confint(fit, oldNames = FALSE, devtol = 1e-5)))
    ends <- data.frame(name = rownames(ends), ci_low = ends[, 1], ci_high = ends[, 2], row.names = NULL)
  }
  list(id = id, data = c(package, name), formula = formula, family = family, thin = thin, subset = subset,
       factors = lapply(setNames(nm = factors), function(column) levels(table[[column]])), ordered_factors = list(),
       factor = factor, by = by, at = at, singular = isSingular(fit), terms = terms, means = means, pairs = pairs,
       profile = ends)
}

cases <- list(
  case("oats", "MASS", "oats", "Y ~ V * N + (1 | B/V)", "N", "V", factors = c("V", "N"), thin = 7),
  case("oats_empty_cell", "MASS", "oats", "Y ~ V * N + (1 | B/V)", "N", factors = c("V", "N"),
       subset = "(V != 'Victory') | (N != '0.6cwt')", profile = FALSE),
  case("cake", "lme4", "cake", "angle ~ recipe * temperature + (1 | recipe:replicate)", "temperature",
       factors = c("recipe", "temperature"), thin = 11),
  case("machines", "nlme", "Machines", "score ~ Machine + (1 | Worker/Machine)", "Machine", factors = "Machine", thin = 5),
  case("orthodont", "nlme", "Orthodont", "distance ~ age * Sex + (age | Subject)", "Sex", "age",
       at = list(age = c(8, 14)), factors = "Sex"),
  case("sleepstudy", "lme4", "sleepstudy", "Reaction ~ Days + (Days | Subject)", "Days", at = list(Days = c(0, 4, 9)), thin = 7),
  case("rat_pups", "nlme", "RatPupWeight", "weight ~ Treatment * sex + Lsize + (1 | Litter)", "Treatment",
       factors = c("Treatment", "sex")),
  case("chicks", "datasets", "ChickWeight", "weight ~ poly(Time, 2) * Diet + (1 | Chick)", "Diet", factors = "Diet"),
  case("stools", "nlme", "ergoStool", "effort ~ Type + (1 | Subject)", "Type", factors = "Type", thin = 7),
  case("alfalfa", "nlme", "Alfalfa", "Yield ~ Variety * Date + (1 | Block/Variety)", "Date", factors = c("Variety", "Date"), thin = 10),
  case("rats", "nlme", "BodyWeight", "weight ~ Time * Diet + (Time | Rat)", "Diet", factors = "Diet", profile = FALSE),
  case("cbpp", "lme4", "cbpp", "cbind(incidence, size - incidence) ~ period + (1 | herd)", "period",
       factors = "period", family = "binomial"),
  case("ticks", "lme4", "grouseticks", "TICKS ~ YEAR + cHEIGHT + (1 | BROOD)", "YEAR", factors = "YEAR", family = "poisson",
       profile = FALSE)
)
versions <- sapply(c("lme4", "lmerTest", "emmeans"), function(name) as.character(packageVersion(name)))
lines <- sapply(cases, jsonlite::toJSON, auto_unbox = TRUE, digits = I(7), null = "null", na = "null", dataframe = "columns")
writeLines(c(sprintf('{"versions": %s, "cases": [', jsonlite::toJSON(as.list(versions), auto_unbox = TRUE)),
             paste(lines, collapse = ",\n"), "]}"), "lme4_after.json")
