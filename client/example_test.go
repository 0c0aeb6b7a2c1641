package client_test

import (
	"context"
	"log"
	"os"

	"github.com/urmia/urmia/client"
	"github.com/urmia/urmia/job"
)

// This counts the errors in the objects below logs.
func Example() {
	ctx := context.Background()
	cluster, err := client.New(client.Config{}) // from URMIA_ADDR and URMIA_KEY_FILE
	if err != nil {
		log.Fatal(err)
	}
	receipt, err := cluster.Submit(ctx, job.Request{
		Definition: job.Definition{Phases: []job.Phase{{Map: "grep ERROR"}, {Reduce: "wc -l"}}},
		Inputs:     job.Texts("logs"),
	})
	if err != nil {
		log.Fatal(err)
	}
	status, err := cluster.Wait(ctx, receipt.ID, nil)
	if err != nil {
		log.Fatal(err)
	}
	if err := cluster.Result(ctx, status, os.Stdout); err != nil {
		log.Fatal(err)
	}
}
