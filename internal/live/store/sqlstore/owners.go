package sqlstore

import (
	"context"
	"crypto/rand"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/setback-dev/setback/internal/live/store"
)

// owners tells which users of a SQLite ledger are alive. Each holds a lock on a file of its own, which the
// system lets go when it dies. Only a file that exists and is free proves a death: otherwise the lease decides.
// The nil value knows of no owner.
type owners struct {
	dir string
	// sender identifies the process that sends this store's attempts, or is "" if this one does.
	sender string

	mu     sync.Mutex
	joined bool
	name   string
	lock   *os.File
	gone   map[string]bool
}

// self names this store, and is "" if it cannot hold a lock. It is called inside
// a writing transaction, so that no other process tidies a file that is not yet locked.
func (o *owners) self(t *tx) string {
	if o == nil {
		return ""
	}
	o.mu.Lock()
	defer o.mu.Unlock()
	if !o.joined {
		o.joined = true
		o.tidy(t)
		o.join()
	}
	return o.name
}

func (o *owners) join() {
	if os.MkdirAll(o.dir, 0o700) != nil {
		return
	}
	name := strings.ToLower(rand.Text())
	file, err := os.OpenFile(filepath.Join(o.dir, name), os.O_CREATE|os.O_EXCL|os.O_RDWR, 0o600)
	if err != nil {
		return
	}
	// A file system whose locks do not exclude would make every owner look dead.
	if _, err := file.WriteString(o.sender); err != nil || !tryLock(file, true) || o.hasLeft(name) {
		_ = file.Close()
		_ = os.Remove(file.Name())
		return
	}
	o.name, o.lock = name, file
}

// tidy removes the files of dead owners that have no attempt out.
func (o *owners) tidy(t *tx) {
	files, _ := os.ReadDir(o.dir)
	if len(files) == 0 {
		return
	}
	needed := ownersOut(t)
	for _, file := range files {
		if t.err == nil && !slices.Contains(needed, file.Name()) && o.isGone(file.Name()) {
			_ = os.Remove(filepath.Join(o.dir, file.Name()))
		}
	}
}

func ownersOut(t *tx) (names []string) {
	var tries []store.Try
	t.query("SELECT tries FROM setback_effects WHERE unfinished = 1").each(func() {
		for _, try := range tries {
			if try.Out {
				names = append(names, try.Owner)
			}
		}
	}, asJSON{&tries})
	return names
}

func (o *owners) path(name string) string { return filepath.Join(o.dir, filepath.Base(name)) }

// isGone reports whether an owner has left, and so has any process that sent for it.
func (o *owners) isGone(name string) bool {
	if !o.hasLeft(name) {
		return false
	}
	sender, err := os.ReadFile(o.path(name))
	return err == nil && !isRunning(string(sender))
}

func (o *owners) hasLeft(name string) bool {
	file, err := os.Open(o.path(name))
	if err != nil {
		return false
	}
	defer file.Close()
	if !tryLock(file, false) {
		return false
	}
	unlock(file)
	return true
}

func (o *owners) dead(name string) bool {
	if o == nil {
		return false
	}
	o.mu.Lock()
	defer o.mu.Unlock()
	if name != o.name && !o.gone[name] && o.isGone(name) {
		if o.gone == nil {
			o.gone = map[string]bool{}
		}
		o.gone[name] = true
	}
	return o.gone[name]
}

// anyAlive reports whether a store that has sent an attempt is still open.
func (o *owners) anyAlive() bool {
	files, _ := os.ReadDir(o.dir)
	return slices.ContainsFunc(files, func(file os.DirEntry) bool { return !o.isGone(file.Name()) })
}

// deaths counts the owners found dead so far.
func (o *owners) deaths() int {
	if o == nil {
		return 0
	}
	o.mu.Lock()
	defer o.mu.Unlock()
	return len(o.gone)
}

// leave lets go of the lock. The file stays, as proof of death, if an attempt is still out.
func (o *owners) leave(d database) {
	o.mu.Lock()
	name, lock := o.name, o.lock
	o.name, o.lock = "", nil
	// A store that has left must not join again.
	o.joined = true
	o.mu.Unlock()
	if lock == nil {
		return
	}
	ctx, cancel := context.WithTimeout(context.Background(), time.Second)
	defer cancel()
	var needed []string
	err := d.transact(ctx, reading, func(t *tx) error {
		needed = ownersOut(t)
		return t.err
	})
	unlock(lock)
	_ = lock.Close()
	if err == nil && !slices.Contains(needed, name) {
		_ = os.Remove(lock.Name())
	}
}
