package store

import "context"

func (l *ledger) Atomically(ctx context.Context, use func(Store) error) error {
	return l.apply(ctx, nil, func(t *txn) error { return use(New(openTransaction{t.Rows})) })
}

// openTransaction is a backend that leaves the commit, and any fault, to the transaction around it. Only one goroutine may use it.
type openTransaction struct{ rows Rows }

func (o openTransaction) View(ctx context.Context, read func(Rows)) error { return o.Update(ctx, read) }

func (o openTransaction) Update(_ context.Context, change func(Rows)) error {
	change(o.rows)
	return nil
}

func (openTransaction) Close() error { return nil }
