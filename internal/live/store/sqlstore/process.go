package sqlstore

import (
	"os"
	"strconv"
	"strings"
)

// SendsThrough says that another process on this machine sends the store's attempts. If the store's own
// process dies, they then count as out for as long as that one runs. It must be called before any claim.
func (db *DB) SendsThrough(pid int) {
	if db.owners != nil {
		db.owners.sender = identifyProcess(strconv.Itoa(pid))
	}
}

// identifyProcess tells a running process from any other that has had its id. It is "" if there is none, or the system has no /proc.
func identifyProcess(pid string) string {
	stat, err := os.ReadFile("/proc/" + pid + "/stat")
	if err != nil {
		return ""
	}
	// These count from the end of the program's name, which may hold anything.
	const state, startTime = 0, 19
	fields := strings.Fields(string(stat[strings.LastIndexByte(string(stat), ')')+1:]))
	if len(fields) <= startTime || fields[state] == "Z" {
		return ""
	}
	return pid + " " + fields[startTime]
}

func isRunning(identity string) bool {
	pid, _, known := strings.Cut(identity, " ")
	return known && identifyProcess(pid) == identity
}
