# Print the CPU seconds of one fit, tuning included, as Valavi et al. (2023) set it up.
#   Rscript regression.R gam|lasso|glm|mars|svm TRAIN.csv
# TRAIN.csv has occ (1 or 0) and the predictors; x, y and fold columns are not predictors.
# Packages are loaded, and the table read, before the clock starts.

arguments <- commandArgs(trailingOnly = TRUE)
model <- arguments[1]
package <- c(gam = "mgcv", lasso = "glmnet", glm = "gam", mars = "earth", svm = "e1071")[[model]]
suppressMessages(library(package, character.only = TRUE))
set.seed(33)

train <- read.csv(arguments[2])
predictors <- setdiff(names(train), c("occ", "x", "y", "fold5", "fold10"))
factors <- intersect(predictors, c("age", "calc", "ontveg", "toxicats"))
continuous <- setdiff(predictors, factors)
train <- train[c("occ", predictors)]
train[factors] <- lapply(train[factors], factor)
occ <- train$occ
weight <- ifelse(occ == 1, 1, sum(occ) / sum(1 - occ))
if (model %in% c("gam", "glm")) train[continuous] <- lapply(train[continuous], function(x) c(scale(x)))

rank_auc <- function(label, score) {
  found <- sum(label)
  (sum(rank(score)[label == 1]) - found * (found + 1) / 2) / (found * sum(1 - label))
}

fit_gam <- function() {
  smooth <- continuous[sapply(train[continuous], function(x) length(unique(x)) >= 10)]
  terms <- c(sprintf("s(%s)", smooth), setdiff(continuous, smooth), intersect(factors, "calc"))
  mgcv::gam(reformulate(terms, "occ"), binomial, train, weights = weight, method = "REML")
}

fit_lasso <- function() {
  terms <- c(factors, sprintf("poly(%s, 2)", continuous))
  design <- model.matrix(reformulate(terms, intercept = FALSE), train)
  cv.glmnet(design, occ, family = "binomial", weights = weight, nfolds = 10)
}

fit_glm <- function() {
  ladder <- function(name) {
    reformulate(c("1", name, if (name %in% continuous) sprintf("poly(%s, 2, raw = TRUE)", name)))
  }
  start <- glm(occ ~ ., binomial, train, weights = weight)
  step.Gam(start, sapply(predictors, ladder, simplify = FALSE), direction = "both", trace = FALSE)
}

# As caret does it: one forward pass per fold, pruned and refitted at each size.
fit_mars <- function() {
  fold <- ave(occ, occ, FUN = function(rows) sample(rep_len(1:5, length(rows))))
  sizes <- 2:20
  scores <- sapply(1:5, function(k) {
    part <<- train[fold != k, ]
    grown <- earth(occ ~ ., part, glm = list(family = binomial), nprune = max(sizes))
    sapply(sizes, function(size) {
      score <- predict(update(grown, nprune = size), train[fold == k, ], type = "response")
      rank_auc(occ[fold == k], score)
    })
  })
  earth(occ ~ ., train, glm = list(family = binomial), nprune = sizes[which.max(rowMeans(scores))])
}

fit_svm <- function() {
  svm(factor(occ) ~ ., train, class.weights = length(occ) / table(occ), probability = TRUE)
}

spent <- system.time(suppressWarnings(match.fun(paste0("fit_", model))()))
cat(spent[["user.self"]] + spent[["sys.self"]], "\n")
