package strategy

import (
	"context"
	"errors"
	"fmt"
	"sort"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/setback-dev/setback/failure"
	"github.com/setback-dev/setback/internal/base/words"
	"github.com/setback-dev/setback/internal/live/dialect"
)

const (
	// maxChunks bounds the calls that one text may take.
	maxChunks = 32
	// leastSummary is the fewest tokens that are worth asking for.
	leastSummary = 32
)

var tokenCounts = words.Pattern(`(?i)(\d[\d,]{2,})\s+(?:input |prompt )?(?:tokens|maximum)|(?:n_ctx|n_prompt_tokens)"?:\s*(\d+)|(?:limit|requested|allowed|count)[ (]+(\d{3,})`)

// room estimates how many tokens, as dialect.Tokens counts them, the model would have taken.
func (d *Draft) room() int {
	size := d.step.sent.Tokens()
	// Providers give the window and the request's size in either order, and the parts of the size after both.
	var counts []int
	for _, match := range tokenCounts().FindAllStringSubmatch(d.step.refused, -1) {
		if n, err := strconv.Atoi(strings.ReplaceAll(match[1]+match[2]+match[3], ",", "")); err == nil && n > 0 && (len(counts) == 0 || n != counts[0]) {
			counts = append(counts, n)
		}
	}
	switch len(counts) {
	case 0:
		return size
	case 1:
		return min(size, counts[0])
	}
	window, asked := min(counts[0], counts[1]), max(counts[0], counts[1])
	return min(window, int(float64(size)*float64(window)/float64(asked)))
}

// condense has the helper model shorten a text to about target tokens, in chunks of half the window.
func (d *Draft) condense(ctx context.Context, instructions, text string, target int) (string, error) {
	size, total := max(d.room()/2, 2*leastSummary), dialect.Tokens(text)
	var pieces []string
	for calls := 0; text != ""; calls++ {
		if calls+dialect.Tokens(text)/size >= maxChunks {
			return "", fmt.Errorf("the text would take more than %d calls", maxChunks)
		}
		chunk := leading(text, size)
		share := max(min(target*dialect.Tokens(chunk)/total, size/2), leastSummary)
		reply, err := d.ask(ctx, fmt.Sprintf("%s Write at most %d words.", instructions, share*2/3), chunk, min(size/2, helperTokens))
		switch {
		case overflowed(err) && dialect.Tokens(chunk) > 2*leastSummary:
			size = dialect.Tokens(chunk) / 2
		case err != nil:
			return "", err
		default:
			pieces, text = append(pieces, strings.TrimSpace(reply.Text)), strings.TrimSpace(text[len(chunk):])
		}
	}
	return strings.Join(pieces, "\n"), nil
}

func overflowed(err error) bool {
	var stopped *failure.Error
	return errors.As(err, &stopped) && stopped.Class == failure.ContextOverflow
}

// leading returns the start of a text, of at most tokens, ending at a break if one is near.
func leading(text string, tokens int) string {
	tokens = max(tokens, 1)
	reach := min(len(text), 4*tokens+utf8.UTFMax)
	end := sort.Search(reach, func(n int) bool { return dialect.Tokens(text[:n+1]) > tokens })
	if end == len(text) {
		return text
	}
	for _, mark := range []string{"\n\n", "\n", ". ", " "} {
		if at := strings.LastIndex(text[:end], mark); at > end*3/4 {
			return text[:at+len(mark)]
		}
	}
	return text[:end]
}

// excerpt cuts the middle out of a text of more than tokens.
func excerpt(text string, tokens int) string {
	const mark = " [...] "
	if dialect.Tokens(text) <= tokens {
		return text
	}
	tokens -= dialect.Tokens(mark)
	head, rest := leading(text, tokens*2/3), tokens-tokens*2/3
	from := max(len(head), len(text)-4*rest)
	from += sort.Search(len(text)-from, func(n int) bool { return dialect.Tokens(text[from+n:]) <= rest })
	for from < len(text) && !utf8.RuneStart(text[from]) {
		from++
	}
	return head + mark + text[from:]
}
