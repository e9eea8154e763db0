package contract

import (
	_ "embed"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"

	"github.com/setback-dev/setback/internal/base/trace"
)

// Rates is what a model charges.
type Rates struct {
	Input       float64  `yaml:"input" doc:"US dollars a million input tokens."`
	Output      float64  `yaml:"output" doc:"US dollars a million output tokens."`
	CachedInput *float64 `yaml:"cached_input" doc:"US dollars a million input tokens that were read from the cache. Left out, the price of input."`
	CacheWrite  *float64 `yaml:"cache_write" doc:"US dollars a million input tokens that were written to the cache. Left out, the price of input."`
}

// Cost returns what tokens come to.
func (r Rates) Cost(t trace.Tokens) float64 {
	var read, written int64
	sum := float64(t.Output) * r.Output
	if r.CachedInput != nil {
		read = min(t.Cached, t.Input)
		sum += float64(read) * *r.CachedInput
	}
	if r.CacheWrite != nil {
		written = min(t.CacheWrite, t.Input-read)
		sum += float64(written) * *r.CacheWrite
	}
	return (sum + float64(t.Input-read-written)*r.Input) / 1e6
}

// Cost returns what a call cost: as reported or, for a model, by the contract's prices.
func (c *Contract) Cost(s Subject, tokens *trace.Tokens, reported *float64) float64 {
	if reported != nil {
		return *reported
	}
	if tokens == nil || !s.Model {
		return 0
	}
	cost, _ := c.Price(s.Name, *tokens)
	return cost
}

// Price returns what tokens cost on a model, if the contract says.
func (c *Contract) Price(model string, tokens trace.Tokens) (cost float64, known bool) {
	rates, known := c.doc.Models.Prices[model]
	return rates.Cost(tokens), known
}

// ListRates returns the contract's rates for any spelling of a model's name, or else the built-in ones.
// They are for estimates alone: no verdict or budget may depend on a table that changes with each release.
func (c *Contract) ListRates(model string) (Rates, bool) {
	own := c.doc.Models.Prices
	if rates, known := own[model]; known {
		return rates, true
	}
	names := plainNames(model)
	for _, name := range names {
		for _, given := range slices.Sorted(maps.Keys(own)) {
			if plainName(given) == name {
				return own[given], true
			}
		}
	}
	for _, name := range names {
		if rates, known := listPrices()[name]; known {
			return rates, true
		}
	}
	return Rates{}, false
}

// plainName drops a provider, as in openai/gpt-5.1 and us.anthropic.claude-opus-5, and spells 5.1 as 5-1.
func plainName(model string) string {
	name := strings.ToLower(model[strings.LastIndexByte(model, '/')+1:])
	if _, after, found := strings.Cut(name, "anthropic."); found {
		name = after
	}
	return strings.ReplaceAll(name, ".", "-")
}

// plainNames returns a model's name, and then the shorter ones that mean the same model.
// Another version or size is another model, so gpt-5 is no name for gpt-5-9 or gpt-5-mini.
func plainNames(model string) []string {
	const longestName = 200
	if model == "" || len(model) > longestName {
		return nil
	}
	names := []string{plainName(model)}
	for {
		name := names[len(names)-1]
		at := sameModelSuffix().FindStringIndex(name)
		if at == nil {
			return names
		}
		names = append(names, name[:at[0]])
	}
}

// sameModelSuffix matches a date, Bedrock's revision, a stage of release, or the size of the context.
var sameModelSuffix = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`([-@]20\d\d-?\d\d-?\d\d|-v\d:\d|-latest|-preview|\[1m\])$`)
})

// PricesDate is the day on which the built-in prices were taken.
const PricesDate = "2027-01-02"

//go:embed prices.txt
var pricesText string

var listPrices = sync.OnceValue(func() map[string]Rates {
	table := map[string]Rates{}
	for line := range strings.Lines(pricesText) {
		row := strings.Fields(line)
		if len(row) == 0 || row[0] == "#" {
			continue
		}
		column := func(n int) *float64 {
			amount, _ := strconv.ParseFloat(row[n], 64)
			return &amount
		}
		table[plainName(row[0])] = Rates{*column(1), *column(2), column(3), column(4)}
	}
	return table
})
