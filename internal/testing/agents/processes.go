package agents

import (
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"time"
)

const pollInterval = 20 * time.Millisecond

// endProcesses asks every process whose home is in a folder to end, kills those that do not, and waits until all have gone.
func endProcesses(folder string) error {
	const grace = 15 * time.Second
	signalAll(processesIn(folder), syscall.SIGTERM)
	for start := time.Now(); ; time.Sleep(pollInterval) {
		left := processesIn(folder)
		switch waited := time.Since(start); {
		case len(left) == 0:
			return nil
		case waited > patience:
			return fmt.Errorf("the processes %v would not end", left)
		case waited > grace:
			signalAll(left, syscall.SIGKILL)
		}
	}
}

// processesIn goes by the home, because agents start commands in groups and sessions of their own.
func processesIn(folder string) (ids []int) {
	environments, _ := filepath.Glob("/proc/[0-9]*/environ") // The pattern is ours.
	for _, path := range environments {
		variables, _ := os.ReadFile(path) // One that cannot be read has gone, or is not ours.
		if strings.Contains("\x00"+string(variables), "\x00HOME="+folder+"/") {
			id, _ := strconv.Atoi(filepath.Base(filepath.Dir(path))) // The pattern matched a number.
			ids = append(ids, id)
		}
	}
	return ids
}

func signalAll(ids []int, signal os.Signal) {
	for _, id := range ids {
		if process, err := os.FindProcess(id); err == nil {
			_ = process.Signal(signal) // It may have ended since.
		}
	}
}
