# Prints what dbplyr makes of a server. The URL is in the environment.
suppressMessages(library(dplyr))

parts <- regexec("^postgresql://([^:@]+):?([^@]*)@([^:]+):([0-9]+)/([a-z]+)", Sys.getenv("DATABASE_URL"))
place <- regmatches(Sys.getenv("DATABASE_URL"), parts)[[1]]
con <- DBI::dbConnect(RPostgreSQL::PostgreSQL(),
  user = place[2], password = place[3], host = place[4], port = place[5], dbname = place[6]
)
show <- function(table) print(as.data.frame(collect(table)))

totals <- tbl(con, "sales") |>
  filter(id <= 100) |>
  group_by(region) |>
  summarise(total = sum(amount, na.rm = TRUE), sales = n()) |>
  compute(name = "totals", indexes = list("region"))
show(arrange(totals, region))

firsts <- compute(filter(select(tbl(con, "sales"), id, region), id < 3), unique_indexes = list("id"))
show(arrange(compute(inner_join(totals, firsts, by = "region")), region))
print(sort(DBI::dbListTables(con)[!startsWith(DBI::dbListTables(con), "dbplyr_")]))
print(DBI::dbListFields(con, "totals"))
DBI::dbDisconnect(con)
