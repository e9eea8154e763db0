package call

import (
	"path"
	"slices"
	"strings"

	"github.com/setback-dev/setback/internal/base/shell"
	"github.com/setback-dev/setback/internal/base/words"
)

var (
	commonInErrors = words.List{Text: "error errors failed fail failure found cannot could invalid command file code exit line please try again"}
	// These are in too many commands to refer to one.
	runnerWords = words.List{Text: "go run"}
	scriptWords = words.List{Text: "py js ts sh git"}
)

// Topic returns the words by which a message can refer to a failed call.
func (c *Call) Topic() words.Set {
	const enough = 200
	in := c.lazy()
	if in.topic == nil {
		in.topic = words.Of(c.Message[:min(len(c.Message), enough)], c.Query(), strings.Join(c.Names(), " ")).Without(commonInErrors.Set())
	}
	return in.topic
}

// Names returns the words for the operation itself.
func (c *Call) Names() words.Set {
	switch g := c.Segment(); {
	case c.Kind == General || c.Kind == Model:
		return words.Exactly(slices.Concat(c.Phrase().Nouns, words.Of(c.Target())))
	case g == nil:
		var files []string
		for _, file := range BlamedFiles(c) {
			name := path.Base(CleanPath(file))
			files = append(files, strings.TrimSuffix(name, path.Ext(name)))
		}
		return words.Of(files...)
	case g.Role.Checks():
		return words.Of(g.Name, string(g.Role)).Without(runnerWords.Set())
	case g.Role.Reads(), g.Role == shell.Run && g.Script == "":
		return nil
	default:
		return words.Of(g.Name).Without(scriptWords.Set())
	}
}
