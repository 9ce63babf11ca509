# Each record's values in its own year, as tidysdm and dynamicSDM take them: a year at a time.
arguments <- commandArgs(trailingOnly = TRUE)
suppressMessages(library(terra))
records <- read.csv(arguments[2])
start <- proc.time()
values <- NULL
for (year in unique(records$year)) {
  rows <- which(records$year == year)
  layers <- rast(sort(list.files(arguments[1], sprintf("_%d.tif$", year), full.names = TRUE)))
  found <- as.matrix(extract(layers, as.matrix(records[rows, c("longitude", "latitude")])))
  if (is.null(values)) values <- matrix(NA_real_, nrow(records), ncol(found))
  values[rows, ] <- found
}
spent <- proc.time() - start
writeBin(as.vector(values), arguments[3], size = 4)
cat(spent[["user.self"]] + spent[["sys.self"]])
