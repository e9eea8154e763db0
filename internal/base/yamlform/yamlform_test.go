package yamlform

import (
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
)

type crate struct {
	Name  string            `yaml:"name,required"`
	Count *int              `yaml:"count"`
	Open  bool              `yaml:"open"`
	Tags  []string          `yaml:"tags"`
	Notes map[string]string `yaml:"notes"`
}

func TestDecodeTakesWhatPeopleWrite(t *testing.T) {
	var got struct {
		Crates []crate `yaml:"crates"`
	}
	if err := Decode("f", []byte("crates:\n- &a {name: 7, count: 1_000, open: Yes, tags: one}\n- {<<: *a, count: 0, tags: []}"), &got); err != nil {
		t.Fatal(err)
	}
	want := []crate{{Name: "7", Count: new(1000), Open: true, Tags: []string{"one"}}, {Name: "7", Count: new(0), Open: true, Tags: []string{}}}
	if diff := cmp.Diff(want, got.Crates); diff != "" {
		t.Error(diff)
	}
}

func TestEncodeKeepsTextThatLooksLikeYAML(t *testing.T) {
	want := crate{Name: "null", Count: new(0), Tags: []string{"*", "~", "1e3", "a: b", "two\nlines", " "}, Notes: map[string]string{"<<": "#"}}
	text, err := Encode(want)
	var got crate
	if err == nil {
		err = Decode("f", text, &got)
	}
	if diff := cmp.Diff(want, got); err != nil || diff != "" {
		t.Errorf("%v\n%s\n%s", err, diff, text)
	}
}

func TestRawIsJSON(t *testing.T) {
	var got struct {
		Raw Raw `yaml:"raw"`
	}
	err := Decode("f", []byte("\nraw: {a: [1, '1', 0x1F, True, ~], b: {}}"), &got)
	if want := (Raw{Place{"f", 2}, `{"a":[1,"1","0x1F",true,null],"b":{}}`}); err != nil || got.Raw != want {
		t.Errorf("got %+v, %v", got.Raw, err)
	}
	if err := Decode("f", []byte("raw: &a [*a]"), &got); err == nil || !strings.Contains(err.Error(), "past a limit") {
		t.Errorf("an alias of itself gave %v", err)
	}
}
