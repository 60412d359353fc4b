// Prints what pgx makes of a server, in each of its ways to run a query. The URL is in the environment.
package main

import (
	"context"
	"fmt"
	"os"
	"time"

	"github.com/jackc/pgx/v5"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func main() {
	ctx := context.Background()
	conn := must(pgx.Connect(ctx, os.Getenv("DATABASE_URL")))
	modes := []pgx.QueryExecMode{pgx.QueryExecModeCacheStatement, pgx.QueryExecModeDescribeExec, pgx.QueryExecModeExec}
	for _, mode := range modes {
		show := func(sql string, values ...any) {
			rows := must(conn.Query(ctx, sql, append([]any{mode}, values...)...))
			fmt.Println(must(pgx.CollectRows(rows, pgx.RowToMap)))
		}
		show("SELECT table_name, column_name FROM information_schema.columns WHERE table_schema = $1 ORDER BY 1, 2", "public")
		show(`SELECT * FROM "Things" ORDER BY id`)
		show("SELECT id * $1 AS n, tags, seen FROM sales WHERE id = ANY($2) AND amount <> $3 AND day < $4 ORDER BY id",
			3, []int{1, 501}, 5.005, time.Date(2030, 1, 1, 0, 0, 0, 0, time.UTC))
	}

	var id, sum int
	must(pgx.ForEachRow(must(conn.Query(ctx, "SELECT id FROM sales")), []any{&id}, func() error { sum += id; return nil }))
	must(conn.Exec(ctx, "CREATE TEMP TABLE t (n int8, s text)"))
	copied := must(conn.CopyFrom(ctx, pgx.Identifier{"t"}, []string{"n", "s"}, pgx.CopyFromRows([][]any{{1, "a"}, {2, nil}})))
	fmt.Println(copied, sum)
}
