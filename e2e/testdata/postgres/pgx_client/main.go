package main

import (
	"context"
	"fmt"
	"log"
	"os"

	"github.com/jackc/pgx/v5"
)

func main() {
	ctx := context.Background()
	db, err := pgx.Connect(ctx, os.Getenv("DATABASE_URL"))
	if err != nil {
		log.Fatal(err)
	}
	err = pgx.BeginFunc(ctx, db, func(tx pgx.Tx) error {
		var batch pgx.Batch
		batch.Queue("INSERT INTO notes VALUES ($1, $2)", "pgx", 1)
		batch.Queue("INSERT INTO notes VALUES ($1, $2)", "pgx", 2)
		if err := tx.SendBatch(ctx, &batch).Close(); err != nil {
			return err
		}
		_, err := tx.CopyFrom(ctx, pgx.Identifier{"notes"}, []string{"client", "n"}, pgx.CopyFromRows([][]any{{"pgx", 3}, {"pgx", 4}}))
		return err
	})
	if err != nil {
		log.Fatal(err)
	}
	rows, _ := db.Query(ctx, "SELECT n FROM notes WHERE client = $1 ORDER BY n", "pgx")
	fmt.Println(pgx.CollectRows(rows, pgx.RowTo[int]))
}
