package index

import (
	"runtime"
	"sync"
)

// eachAhead visits the values from 0 to n in order, while other cores make the next ones. It stops at the first error.
func eachAhead[T any](n int, produce func(int) (T, error), visit func(int, T) error) error {
	const batchSize = 64
	type batch struct {
		ready  sync.WaitGroup
		values []T
		err    error
	}
	var queue []*batch
	var producers sync.WaitGroup
	defer producers.Wait()
	for started, visited := 0, 0; visited < n; queue = queue[1:] {
		for ; started < n && len(queue) < 2*runtime.GOMAXPROCS(0); started += batchSize {
			b, first := &batch{values: make([]T, min(batchSize, n-started))}, started
			queue = append(queue, b)
			b.ready.Add(1)
			producers.Go(func() {
				defer b.ready.Done()
				for i := 0; i < len(b.values) && b.err == nil; i++ {
					b.values[i], b.err = produce(first + i)
				}
			})
		}
		queue[0].ready.Wait()
		if queue[0].err != nil {
			return queue[0].err
		}
		for _, value := range queue[0].values {
			if err := visit(visited, value); err != nil {
				return err
			}
			visited++
		}
	}
	return nil
}
