package packed_test

import (
	"flag"
	"os"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
	"pgregory.net/rapid"

	"github.com/setback-dev/setback/internal/base/packed"
)

type Part struct {
	Name, Other string
	Flag        bool
}

type everything struct {
	Part
	Small   int8
	Signed  int64
	Hash    uint64
	Share   float64
	Short   uint16
	Rough   float32
	Parts   []Part
	Grid    [][]int
	ByName  map[string]*Part
	Pointer *int
	Last    string
}

func convert[From, To any](t rapid.TB, from From) (to To) {
	t.Helper()
	data, err := packed.For[From]().Append([]byte("before"), &from)
	if err == nil {
		err = packed.For[To]().Read(string(data[len("before"):]), &to)
	}
	if err != nil {
		t.Fatal(err)
	}
	return to
}

func same(t rapid.TB, want, got any) {
	t.Helper()
	if diff := cmp.Diff(want, got, cmpopts.EquateEmpty()); diff != "" {
		t.Fatal(diff)
	}
}

func TestValuesComeBack(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		value := rapid.Make[everything]().Draw(t, "value")
		same(t, value, convert[everything, everything](t, value))
	})
	type tree struct {
		At       time.Time
		Branches []tree
	}
	value := tree{time.Unix(5, 6).UTC(), []tree{{Branches: []tree{}}}}
	if diff := cmp.Diff(value, convert[tree, tree](t, value)); diff != "" {
		t.Error(diff)
	}
}

func TestFieldsMayComeGoMoveAndChangeKind(t *testing.T) {
	type later struct {
		Last, Added string
		Hash        float64
		Grid        [][]string
		Small       int
	}
	rapid.Check(t, func(t *rapid.T) {
		value := rapid.Make[everything]().Draw(t, "value")
		// This is stored as a reference into a field that is gone.
		value.Last = value.Name
		same(t, later{Last: value.Name, Small: int(value.Small)}, convert[everything, later](t, value))
	})
}

func TestDataThatIsCutShortIsAnError(t *testing.T) {
	codec := packed.For[everything]()
	rapid.Check(t, func(t *rapid.T) {
		value := rapid.Make[everything]().Draw(t, "value")
		data, _ := codec.Append(nil, &value)
		if codec.Read(string(data[:rapid.IntRange(0, len(data)-1).Draw(t, "length")]), &everything{}) == nil {
			t.Fatal("no error")
		}
	})
}

func FuzzRead(f *testing.F) {
	codec := packed.For[everything]()
	for seed := range 8 {
		value := rapid.Make[everything]().Example(seed)
		data, _ := codec.Append(nil, &value)
		f.Add(data)
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		var first, second everything
		if codec.Read(string(data), &first) != nil {
			return
		}
		again, err := codec.Append(nil, &first)
		if err != nil || codec.Read(string(again), &second) != nil || first.Last != second.Last || len(first.Parts) != len(second.Parts) {
			t.Errorf("%+v came back as %+v: %v", first, second, err)
		}
	})
}

// A fixed seed makes every run try the same cases; -rapid.seed chooses others.
func TestMain(m *testing.M) {
	if err := flag.Set("rapid.seed", "1"); err != nil {
		panic(err)
	}
	os.Exit(m.Run())
}
