package jsontree

// PathSeparator ends each name of a path but the last.
const PathSeparator = '\n'

// Rewrite returns v as compact JSON, with each string and number replaced by what change returns for it.
// A number that changes becomes a string.
//
// path names the enclosing fields, outermost first, and is valid only during the call.
// In a pair such as {"name": "Host", "value": "a.example"}, the value goes by the pair's name.
func (v Value) Rewrite(change func(path, text string) string) string {
	return asString(v.AppendRewritten(make([]byte, 0, len(v.Raw())), "", change))
}

// AppendRewritten appends what Rewrite returns, for a v that is itself the value of a field.
func (v Value) AppendRewritten(out []byte, name string, change func(path, text string) string) []byte {
	const usualPath = 64
	return v.appendRewritten(out, within(make([]byte, 0, usualPath), name), change)
}

func (v Value) appendRewritten(out, path []byte, change func(path, text string) string) []byte {
	switch v.Kind() {
	case String:
		return AppendQuoted(out, change(asString(path), v.Str()))
	case Number:
		number := asString(v.Raw())
		if changed := change(asString(path), number); changed != number {
			return AppendQuoted(out, changed)
		}
	case Array:
		out = append(out, '[')
		for item := range v.Items() {
			out = append(item.appendRewritten(out, path, change), ',')
		}
		return closed(out, ']')
	case Object:
		out = append(out, '{')
		pairValue := v.Any("value", "Value")
		for name, field := range v.Fields() {
			out = append(AppendQuoted(out, name), ':')
			outer := path
			if field == pairValue {
				outer = within(path, v.Any("name", "Name", "key", "Key").Str())
			}
			out = append(field.appendRewritten(out, within(outer, name), change), ',')
		}
		return closed(out, '}')
	default:
	}
	return v.appendCompact(out)
}

// within adds a name to a path. It keeps only the end of a long one, so that a value's cost has a bound.
func within(path []byte, name string) []byte {
	const longest = 512
	if len(path) > 0 {
		path = append(path, PathSeparator)
	}
	path = append(path, name...)
	return path[max(len(path)-longest, 0):]
}

// closed puts a closing bracket in the place of the last comma, if there is one.
func closed(out []byte, bracket byte) []byte {
	if out[len(out)-1] == ',' {
		out = out[:len(out)-1]
	}
	return append(out, bracket)
}
