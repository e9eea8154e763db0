package cli

import (
	"bufio"
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/setback-dev/setback/internal/base/jsontree"
	"github.com/setback-dev/setback/internal/base/shell"
	"github.com/setback-dev/setback/internal/base/textio"
	"github.com/setback-dev/setback/internal/base/trace"
	"github.com/setback-dev/setback/internal/base/yamlform"
	"github.com/setback-dev/setback/internal/judge/call"
	"github.com/setback-dev/setback/internal/judge/classify"
	"github.com/setback-dev/setback/internal/offline/cause"
)

func classifyCommand(s Streams) *cobra.Command {
	table, tables := "", map[string]string{
		"phrases": classify.Phrases, "output": classify.OutputMarks, "prose": classify.Prose, "programs": shell.Programs, "tools": call.KnownTools,
		"causes": cause.Wordings,
	}
	cmd := &cobra.Command{
		Use:   "classify [FILE]",
		Short: "Give the error class of each result",
		Long: `Classify reads JSON Lines of {origin, status, exit_code, headers, text} and writes {class} for
each, with "none" for a success. origin is tool, model or shell; status is an HTTP status.`,
		Example: `  echo '{"status": 403, "text": "secondary rate limit"}' | setback classify
  setback classify errors.jsonl
  setback classify --table phrases`,
		Args: needs(0, 1, "one file, or none for standard input"),
		RunE: func(cmd *cobra.Command, paths []string) error {
			out := interruptible{cmd.Context(), s.Out}
			if table != "" {
				_, err := io.WriteString(out, tables[table])
				return err
			}
			if len(paths) == 0 || paths[0] == "-" {
				return s.classify("standard input", s.In, out)
			}
			_, err := openWith(paths[0], func(in io.Reader) (any, error) { return nil, s.classify(paths[0], in, out) })
			return err
		},
	}
	names := slices.Sorted(maps.Keys(tables))
	choiceFlag(cmd, &table, "table", "table", names, "print a built-in table instead: "+strings.Join(names, ", "))
	return cmd
}

// classify answers each line as it comes, a bad one too, so that answers stay in step with questions.
func (s Streams) classify(name string, in io.Reader, out io.Writer) (outcome error) {
	lines := bufio.NewScanner(textio.NewReader(bufio.NewReaderSize(in, 64<<10)))
	lines.Buffer(nil, jsontree.MaxRecord)
	var parser jsontree.Parser
	for number := 1; lines.Scan(); number++ {
		if len(bytes.TrimSpace(lines.Bytes())) == 0 {
			continue
		}
		class, err := classifyLine(&parser, lines.Bytes(), number)
		answer := `{"class":` + jsontree.Quote(class) + "}\n"
		if err != nil {
			place := fmt.Sprintf("%s: line %d", name, number)
			if _, namesLine := errors.AsType[*textio.NotUTF8Error](err); namesLine {
				place = name
			}
			s.say("%s: %v", place, err)
			answer = `{"class":null,"error":` + jsontree.Quote(err.Error()) + "}\n"
			outcome = errUnreadable
		}
		if _, err := io.WriteString(out, answer); err != nil {
			return err
		}
	}
	if errors.Is(lines.Err(), bufio.ErrTooLong) {
		return fmt.Errorf("%s: past a limit: a record larger than 256 MiB", name)
	}
	return cmp.Or(lines.Err(), outcome)
}

func classifyLine(parser *jsontree.Parser, line []byte, number int) (class string, err error) {
	if err := textio.Check(line, number); err != nil {
		return "", err
	}
	v, err := parser.Whole(line, number)
	if err != nil {
		return "", err
	}
	input, err := classifyInput(v)
	if err != nil {
		return "", err
	}
	return cmp.Or(string(classify.Fragment(input).Class), "none"), nil
}

func classifyInput(v jsontree.Value) (in classify.Input, err error) {
	if v.Kind() != jsontree.Object {
		return in, errors.New("it is not a JSON object")
	}
	origin := cmp.Or(v.Get("origin").Text(), string(classify.Tool))
	if err := yamlform.OneOf(&in.Origin, "origin", []byte(origin), []classify.Origin{classify.Tool, classify.Model, classify.Shell}); err != nil {
		return in, err
	}
	status, isNumber := v.Get("status").Int()
	in.Flagged = v.Get("status").IsFold(trace.Error)
	if !isNumber && !in.Flagged && !v.Get("status").IsEmpty() {
		return in, fmt.Errorf("status is %.40s, not an HTTP status", v.Get("status").JSON())
	}
	if code, ok := v.Get("exit_code").Int(); ok {
		in.ExitCode = new(int(code))
	} else if !v.Get("exit_code").IsEmpty() {
		return in, fmt.Errorf("exit_code is %.40s, not a whole number", v.Get("exit_code").JSON())
	}
	in.HTTPStatus = int(status)
	in.Text = trace.ClipOutput(v.Get("text").Text())
	in.Headers = map[string]string{}
	for name, value := range v.Get("headers").Fields() {
		in.Headers[strings.ToLower(name)] = value.First().Or(value).Text()
	}
	return in, nil
}
