package trace

import (
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/setback-dev/setback/internal/base/jsontree"
)

func TestClipKeepsBothEndsAndTellsTextsApart(t *testing.T) {
	half := strings.Repeat("€", MaxText/3)
	one, other := Clip("head"+half+"1"+half+"tail"), Clip("head"+half+"2"+half+"tail")
	if len(one) > MaxText || !utf8.ValidString(one) || !strings.HasPrefix(one, "head€") || !strings.HasSuffix(one, "€tail") {
		t.Errorf("got %d bytes, valid UTF-8 %t, from %.8q", len(one), utf8.ValidString(one), one)
	}
	if one == other {
		t.Error("texts that differ in the middle are equal once clipped")
	}
	if Clip(one) != one {
		t.Error("a clipped text is clipped again")
	}
}

func TestClipOutputKeepsJSONReadable(t *testing.T) {
	long := strings.Repeat("x", 2*MaxText)
	clipped := jsontree.Parse(ClipOutput(`{"before":"` + long + `","status":503,"after":"` + long + `"}`))
	if clipped.Get("status").Count() != 503 || len(clipped.Get("after").Str()) > MaxText {
		t.Errorf("got status %d and a string of %d bytes", clipped.Get("status").Count(), len(clipped.Get("after").Str()))
	}
}
