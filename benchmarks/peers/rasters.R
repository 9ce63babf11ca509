# Rscript rasters.R extract FOLDER POINTS.csv   (terra)
# Rscript rasters.R mess FOLDER REFERENCE.csv   (dismo)
# Prints the CPU seconds of the job, without starting R or reading the table.
arguments <- commandArgs(trailingOnly = TRUE)
files <- list.files(arguments[2], "tif$", full.names = TRUE)
table <- read.csv(arguments[3])
if (arguments[1] == "extract") {
  layers <- terra::rast(files)
  spent <- system.time(terra::extract(layers, as.matrix(table)))
} else {
  layers <- raster::stack(files)
  invisible(loadNamespace("dismo"))
  spent <- system.time(dismo::mess(layers, table[names(layers)], filename = tempfile(fileext = ".tif")))
}
cat(spent[["user.self"]] + spent[["sys.self"]])
