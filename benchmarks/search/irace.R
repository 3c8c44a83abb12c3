# Runs irace on each split in a table of scores, and prints a line of JSON for each: what it ran, and its elites.
# Usage: Rscript irace.R TABLE BUDGET
suppressMessages(library(irace))
arguments <- commandArgs(trailingOnly = TRUE)

for (rows in split(data.table::fread(arguments[1]), by = "seed")) {
  sizes <- c(max(rows$config), max(rows$cap), 1, max(rows$block)) + 1
  scores <- array(NA_real_, sizes)
  scores[cbind(rows$config, rows$cap, rows$cascade, rows$block) + 1] <- rows$score
  specs <- array(NA_integer_, sizes[1:3])
  specs[cbind(rows$config, rows$cap, rows$cascade) + 1] <- rows$spec

  # The baseline's config has no cascade, as it would only start itself over.
  place <- function(it) c(as.integer(it$config), as.integer(it$cap), it$cascade == "1" && it$config != "0") + 1
  run <- function(experiment, scenario) {
    at <- place(experiment$configuration)
    block <- as.integer(experiment$instance)
    ran$specs <<- c(ran$specs, specs[rbind(at)])
    ran$blocks <<- c(ran$blocks, block)
    list(cost = -scores[rbind(c(at, block + 1))])
  }

  values <- function(count) as.character(seq_len(count) - 1)
  search <- function(postselection) {
    ran <<- list(specs = c(), blocks = c())
    irace(list(
      parameters = parametersNew(
        param_cat("config", values(sizes[1])), param_ord("cap", values(sizes[2])), param_cat("cascade", values(2))
      ),
      instances = values(sizes[4]), deterministic = TRUE, targetRunner = run, postselection = postselection,
      maxExperiments = as.integer(arguments[2]), seed = rows$seed[1], logFile = "", quiet = TRUE
    ))
  }
  # In irace 4.4.1, the last race among the elites now and then stops with an error. The search then ends before it.
  elites <- tryCatch(search(TRUE), error = function(cause) search(FALSE))
  ran$elites <- sapply(seq_len(nrow(elites)), function(row) specs[rbind(place(elites[row, ]))])
  cat("{", paste0('"', names(ran), '": [', sapply(ran, toString), "]", collapse = ", "), "}\n")
}
