package spool

import (
	"strconv"
	"testing"
)

// One long trace amid many short ones must not give each of them room for a long one.
func TestRoomFollowsWhatIsHeld(t *testing.T) {
	var groups Groups
	defer groups.Close()
	long := groups.Start("long")
	for i := range 1000 {
		if err := groups.Add(long, 0, make([]byte, 1000)); err != nil {
			t.Fatal(err)
		}
		if err := groups.Add(groups.Start(strconv.Itoa(i)), 0, []byte("short")); err != nil {
			t.Fatal(err)
		}
	}
	room := 0
	for _, g := range groups.resident {
		room += cap(g.tail)
	}
	if room > 4*groups.Held() {
		t.Errorf("%d bytes of room for %d held", room, groups.Held())
	}
}
