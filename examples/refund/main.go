// Command refund cancels an order and refunds it. The refund's reply is lost, so Setback checks its
// status instead of sending it again. The task is then run a second time, as after a crash.
package main

import (
	"context"
	_ "embed"
	"encoding/json"
	"errors"
	"fmt"
	"log"
	"os"
	"path/filepath"

	"github.com/setback-dev/setback"
	"github.com/setback-dev/setback/ledger/sqlite"
)

//go:embed recovery.yaml
var contractYAML []byte

type order struct {
	ID string `json:"order_id"`
}

func cancelAndRefund(ctx context.Context, run *setback.Run, s *shop, o order) error {
	cancel := setback.Step[order, status]{
		Tool: "cancel_order",
		Call: func(ctx context.Context, o order, _ *setback.Attempt) (status, error) {
			fmt.Println("  sending the cancellation")
			return s.request(ctx, "POST", "/orders/"+o.ID+"/cancel")
		},
	}
	refund := setback.Step[order, status]{
		Tool: "issue_refund",
		Call: func(ctx context.Context, o order, _ *setback.Attempt) (status, error) {
			fmt.Println("  sending the refund")
			return s.request(ctx, "POST", "/orders/"+o.ID+"/refund")
		},
		Verify: func(ctx context.Context, q setback.Query) (any, error) {
			fmt.Printf("  no reply, so asking %s(%s)\n", q.Tool, q.Arguments)
			var asked order
			if err := json.Unmarshal(q.Arguments, &asked); err != nil {
				return nil, err
			}
			return s.request(ctx, "GET", "/orders/"+asked.ID+"/refund")
		},
	}
	if _, err := setback.Do(ctx, run, "cancel", cancel, o); err != nil {
		return err
	}
	result, err := setback.Do(ctx, run, "refund", refund, o)
	if errors.Is(err, setback.ErrResultLost) {
		fmt.Printf("  the refund has gone through: %s\n", result.Evidence)
		return nil
	}
	return err
}

// process is one life of the program.
func process(ctx context.Context, ledgerPath string, s *shop) (err error) {
	contract, err := setback.ParseContract(contractYAML)
	if err != nil {
		return err
	}
	ledger, err := sqlite.Open(ctx, ledgerPath)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, ledger.Close()) }()
	guard, err := setback.New(setback.Options{Contract: contract, Ledger: ledger})
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, guard.Close()) }()

	run, err := guard.Run(ctx, "cancel-order-4711")
	if err != nil {
		return err
	}
	err = cancelAndRefund(ctx, run, s, order{"4711"})
	fmt.Printf("  %s; refunds paid: %d\n", run.Finish(ctx, err).Status, s.paid("4711"))
	return err
}

func story() error {
	folder, err := os.MkdirTemp("", "refund")
	if err != nil {
		return err
	}
	defer os.RemoveAll(folder)
	s := openShop()
	defer s.Close()
	for _, title := range []string{"First run", "The same task again"} {
		fmt.Println(title)
		if err := process(context.Background(), filepath.Join(folder, "ledger.db"), s); err != nil {
			return err
		}
	}
	return nil
}

func main() {
	if err := story(); err != nil {
		log.Fatal(err)
	}
}
