package install

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/tailscale/hujson"
)

const (
	byteOrderMark = "\ufeff"
	whitespace    = " \t\r\n"
)

// document is JSON with comments. An edit returns the text with one piece put in or taken out, and every other byte kept.
//
// What is added to an empty object, array or file goes after a blank line. By that line, remove tells a
// container that was there before, which it leaves as it was, from one that only came to hold our entry.
type document struct {
	text string
	root *hujson.Value
}

func parse(text string) (document, error) {
	// Spaces keep the offsets.
	source := text
	if rest, found := strings.CutPrefix(text, byteOrderMark); found {
		source = strings.Repeat(" ", len(byteOrderMark)) + rest
	}
	root, err := hujson.Parse([]byte(source))
	if err != nil {
		return document{}, fmt.Errorf("it is not JSON: %s", strings.TrimPrefix(err.Error(), "hujson: "))
	}
	d := document{text, &root}
	return d, d.expect(d.root, '{', "the file")
}

func isBlank(text string) bool {
	return strings.Trim(strings.TrimPrefix(text, byteOrderMark), whitespace) == ""
}

// expect refuses a value that is there, and is not the object or the array that it should be.
func (d document) expect(v *hujson.Value, kind hujson.Kind, what string) error {
	if v == nil || v.Value.Kind() == kind {
		return nil
	}
	wanted := map[hujson.Kind]string{'{': "an object", '[': "an array"}[kind]
	return fmt.Errorf("line %d: %s should be %s", 1+strings.Count(d.text[:v.StartOffset], "\n"), what, wanted)
}

// item is a member of an object, or an element of an array.
type item struct {
	name  string
	value *hujson.Value
	// start is that of its name, if it has one. end is past its comma, if it has one.
	start, end int
}

func (it item) hasComma() bool { return it.end > it.value.EndOffset }

func items(container *hujson.Value) (list []item) {
	if container == nil {
		return nil
	}
	switch c := container.Value.(type) {
	case *hujson.Object:
		for i, member := range c.Members {
			list = append(list, item{name: literal(&member.Name), value: &c.Members[i].Value, start: member.Name.StartOffset})
		}
	case *hujson.Array:
		for i, element := range c.Elements {
			list = append(list, item{value: &c.Elements[i], start: element.StartOffset})
		}
	}
	for i, it := range list {
		list[i].end = it.value.EndOffset
		// This is how hujson records a trailing comma.
		if i < len(list)-1 || it.value.AfterExtra != nil {
			list[i].end += len(it.value.AfterExtra) + len(",")
		}
	}
	return list
}

// member returns nil if there is none. Of two with one name it takes the last, as the agents do.
func member(object *hujson.Value, name string) *hujson.Value {
	for _, it := range slices.Backward(items(object)) {
		if it.name == name {
			return it.value
		}
	}
	return nil
}

// literal returns a string's content, or a number or a boolean as it is written.
func literal(v *hujson.Value) string {
	if v != nil {
		if text, ok := v.Value.(hujson.Literal); ok {
			return text.String()
		}
	}
	return ""
}

func quote(text string) string { return string(hujson.String(text)) }

func (d document) indentAt(offset int) string {
	line := d.text[strings.LastIndexByte(d.text[:offset], '\n')+1:]
	return line[:len(line)-len(strings.TrimLeft(line, " \t"))]
}

// layOut gives a piece, which is indented with tabs, the file's own line ends and indentation.
func (d document) layOut(piece, indent string) string {
	step, lineEnd := "", "\n"
	if top := items(d.root); len(top) > 0 {
		step = d.indentAt(top[0].start)
	}
	if strings.Contains(d.text, "\r") {
		lineEnd = "\r\n"
	}
	return strings.NewReplacer("\t", cmp.Or(step, "  "), "\n", lineEnd+indent).Replace(piece)
}

// wrap puts a piece in brackets, on lines of its own.
func wrap(opening, piece, closing string) string {
	return opening + strings.ReplaceAll("\n"+piece, "\n", "\n\t") + "\n" + closing
}

// add puts a piece at the end of an object or an array.
func (d document) add(container *hujson.Value, piece string) string {
	list, closing := items(container), container.EndOffset-1
	if len(list) == 0 {
		return d.text[:closing] + d.layOut(wrap("\n", piece, ""), d.indentAt(container.StartOffset)) + d.text[closing:]
	}
	last := list[len(list)-1]
	// Comments stay with the last item, and so do the spaces that end their line.
	at := len(strings.TrimRight(d.text[:closing], whitespace))
	at += max(strings.IndexAny(d.text[at:closing], "\r\n"), 0)
	piece = d.layOut("\n"+piece, d.indentAt(last.start))
	if last.hasComma() {
		return d.text[:at] + piece + "," + d.text[at:]
	}
	return d.text[:last.end] + "," + d.text[last.end:at] + piece + d.text[at:]
}

// set gives a member of an object a string as its value.
func (d document) set(object *hujson.Value, name, text string) string {
	if v := member(object, name); v != nil {
		return d.text[:v.StartOffset] + quote(text) + d.text[v.EndOffset:]
	}
	return d.add(object, quote(name)+": "+quote(text))
}

// remove takes a value out of its container. It also reports whether that container only came to hold it.
func (d document) remove(container, value *hujson.Value) (text string, emptied bool) {
	list := items(container)
	i := slices.IndexFunc(list, func(it item) bool { return it.value == value })
	from, to := container.StartOffset+1, container.EndOffset-1
	if i > 0 {
		from = list[i-1].end
	}
	if i < len(list)-1 {
		to = list[i+1].start
	}
	head, before := d.text[:from], d.text[from:list[i].start]
	after := string(value.AfterExtra) + d.text[list[i].end:to]
	if i > 0 && !list[i].hasComma() {
		head = strings.TrimSuffix(head, ",")
	}
	lead, _ := cutLineEnd(strings.TrimRight(before, " \t"))
	original, wasEmpty := cutLineEnd(strings.TrimRight(lead, " \t"))
	gap := lead + after
	if wasEmpty && len(list) == 1 {
		rest, _ := cutLineEnd(strings.TrimRight(after, " \t"))
		gap = original + rest
	}
	if !hujson.Extra(gap).IsValid() {
		// A comment would run on into what follows.
		gap = before + after
	}
	return head + gap + d.text[to:], len(list) == 1 && !wasEmpty && isBlank(gap)
}

func cutLineEnd(text string) (string, bool) {
	if rest, found := strings.CutSuffix(text, "\r\n"); found {
		return rest, true
	}
	return strings.CutSuffix(text, "\n")
}
