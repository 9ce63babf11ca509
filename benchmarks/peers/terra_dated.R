# Each record's values in its own year, from that year's files alone.
arguments <- commandArgs(trailingOnly = TRUE)
suppressMessages(library(terra))
records <- read.csv(arguments[2])
seconds <- function(work) sum(system.time(work, gcFirst = FALSE)[c("user.self", "sys.self")])
opening <- extracting <- 0
values <- NULL
for (year in unique(records$year)) {
  rows <- which(records$year == year)
  files <- sort(list.files(arguments[1], sprintf("_%d.tif$", year), full.names = TRUE))
  places <- as.matrix(records[rows, c("longitude", "latitude")])
  opening <- opening + seconds(layers <- rast(files))
  extracting <- extracting + seconds(found <- as.matrix(extract(layers, places)))
  if (is.null(values)) values <- matrix(NA_real_, nrow(records), ncol(found))
  values[rows, ] <- found
}
writeBin(as.vector(values), arguments[3], size = 4)
cat(opening, extracting)
