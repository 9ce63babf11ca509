# Rscript maxnet.R TRAIN.csv
# Prints the CPU seconds of the 25 settings of Valavi et al. (2023) on one of four folds.
train <- read.csv(commandArgs(trailingOnly = TRUE)[1])
data <- train[setdiff(names(train), c("occ", "x", "y", "fold5", "fold10"))]
for (name in intersect(names(data), c("age", "toxicats", "ontveg"))) data[[name]] <- factor(data[[name]])
held <- seq_len(nrow(data)) %% 4 == 0
invisible(loadNamespace("maxnet"))
library(maxnet)
spent <- system.time(for (classes in c("lqhp", "lqh", "lq", "h", "l")) {
  for (multiplier in c(0.5, 1, 2, 3, 4)) {
    formula <- maxnet.formula(train$occ[!held], data[!held, ], classes = classes)
    try(predict(maxnet(train$occ[!held], data[!held, ], formula, regmult = multiplier), data[held, ]), silent = TRUE)
  }
})
cat(spent[["user.self"]] + spent[["sys.self"]])
