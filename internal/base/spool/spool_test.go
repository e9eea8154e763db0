package spool

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

func temporaryFolder(t *testing.T, path string) {
	t.Helper()
	t.Setenv("TMPDIR", path)
	t.Setenv("TMP", path)
}

func TestListReplaysInOrderAndLeavesNoFile(t *testing.T) {
	folder := t.TempDir()
	temporaryFolder(t, folder)
	var list List[int]
	var want []int
	for i := range 10 {
		want = append(want, i)
		if err := list.Add(i, listBudget/3+1); err != nil {
			t.Fatal(err)
		}
	}
	if len(list.held) != 1 {
		t.Errorf("%d items are in memory, want 1", len(list.held))
	}
	for range 2 {
		var got []int
		err := list.Each(func(i int) error { got = append(got, i); return nil })
		if err != nil || !slices.Equal(got, want) {
			t.Errorf("got %v, %v", got, err)
		}
	}
	stop, visits := errors.New("stop"), 0
	if err := list.Each(func(int) error { visits++; return stop }); !errors.Is(err, stop) || visits != 1 {
		t.Errorf("got %v after %d visits, want a stop at the first", err, visits)
	}
	list.Close()
	if left, err := os.ReadDir(folder); len(left) > 0 || err != nil {
		t.Errorf("left behind: %v, %v", left, err)
	}
}

func TestGroupsGatherInterleavedRecords(t *testing.T) {
	var groups Groups
	defer groups.Close()
	keys, want := []string{"a", "b", "c"}, map[string][]string{}
	for _, key := range keys {
		groups.Start(key)
	}
	for i := range 100 {
		size := i * 2000
		if i == 50 {
			size = groupsBudget + 1
		}
		key, record := keys[i%len(keys)], strings.Repeat(string(rune('A'+i%26)), size)
		want[key] = append(want[key], fmt.Sprint(i, record))
		if err := groups.Add(groups.Find(key), i, []byte(record)); err != nil {
			t.Fatal(err)
		}
		if groups.Held() >= groupsBudget {
			t.Fatalf("%d bytes are held", groups.Held())
		}
	}
	for _, key := range []string{"b", "a", "c"} {
		records, err := groups.Take(groups.Find(key))
		var got []string
		for tag, record := range records.All() {
			got = append(got, fmt.Sprint(tag, string(record)))
		}
		if err != nil || !slices.Equal(got, want[key]) || groups.Find(key) != nil {
			t.Errorf("group %s: wrong records, or still there (%v)", key, err)
		}
	}
	if groups.Held() != 0 {
		t.Errorf("%d bytes are still held", groups.Held())
	}
}

func TestTakingAnOldGroupKeepsItsSuccessor(t *testing.T) {
	var groups Groups
	old, successor := groups.Start("run"), groups.Start("run")
	if _, err := groups.Take(old); err != nil || groups.Find("run") != successor {
		t.Errorf("the successor is lost (%v)", err)
	}
}

func TestFailureToSpillNamesTheSetting(t *testing.T) {
	temporaryFolder(t, filepath.Join(t.TempDir(), "absent"))
	var list List[int]
	if err := list.Add(1, listBudget); err == nil || !strings.Contains(err.Error(), "TMPDIR") {
		t.Errorf("got %v", err)
	}
}
