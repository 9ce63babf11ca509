# Rscript trees.R MODEL TRAIN.csv
# Prints the CPU seconds of one fit with the settings of Valavi et al. (2023).
# MODEL is brt (needs dismo and gbm), rf_down (randomForest) or rf_shallow (ranger).
# TRAIN.csv holds occ and the predictors. x, y and fold10 are ignored; brt uses fold5 if present.
arguments <- commandArgs(trailingOnly = TRUE)
train <- read.csv(arguments[2])
predictors <- setdiff(names(train), c("occ", "x", "y", "fold5", "fold10"))
for (name in intersect(predictors, c("age", "toxicats", "ontveg", "calc"))) {
  train[[name]] <- factor(train[[name]])
}
presences <- sum(train$occ)

fits <- list(
  brt = function() {
    model <- dismo::gbm.step(
      train, predictors, "occ",
      family = "bernoulli", tree.complexity = if (presences < 50) 1 else 5,
      learning.rate = 0.001, bag.fraction = 0.75, max.trees = 10000, n.trees = 50,
      n.folds = 5, fold.vector = train$fold5,
      site.weights = ifelse(train$occ == 1, 1, presences / sum(train$occ == 0)),
      silent = TRUE, plot.main = FALSE
    )
    if (is.null(model)) stop("gbm.step abandoned the fit")
  },
  rf_down = function() {
    randomForest::randomForest(
      train[predictors], factor(train$occ),
      ntree = 1000, sampsize = c("0" = presences, "1" = presences), replace = TRUE
    )
  },
  rf_shallow = function() {
    ranger::ranger(
      x = train[predictors], y = factor(train$occ), num.trees = 2000, probability = TRUE,
      splitrule = "hellinger", max.depth = 2, num.threads = 1
    )
  }
)
packages <- list(brt = c("dismo", "gbm"), rf_down = "randomForest", rf_shallow = "ranger")

model <- match.arg(arguments[1], names(fits))
for (package in packages[[model]]) suppressMessages(library(package, character.only = TRUE))
set.seed(33)
invisible(capture.output(spent <- system.time(suppressMessages(fits[[model]]()))))
cat(spent[["user.self"]] + spent[["sys.self"]], "\n")
