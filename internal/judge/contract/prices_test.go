package contract

import (
	"strings"
	"testing"

	"github.com/setback-dev/setback/internal/base/trace"
)

func TestThePriceTableIsWellFormed(t *testing.T) {
	rows := 0
	for line := range strings.Lines(pricesText) {
		if row := strings.Fields(line); len(row) > 0 && row[0] != "#" {
			rows++
			if r := listPrices()[plainName(row[0])]; len(row) != 5 || *r.CachedInput <= 0 || *r.CachedInput > r.Input || *r.CacheWrite < r.Input || r.Output < r.Input {
				t.Errorf("implausible: %s", line)
			}
		}
	}
	if rows != len(listPrices()) || !strings.Contains(pricesText, PricesDate) {
		t.Errorf("%d rows for %d models, or the date is not %s", rows, len(listPrices()), PricesDate)
	}
}

func TestListRatesKnowSpellingsAndGuessNoVersion(t *testing.T) {
	c := parse(t, "models: {prices: {gpt-4.1: {input: 77}, local/small: {input: 88}}}")
	for model, want := range map[string]float64{
		"claude-sonnet-4-5-20250929":                   3,
		"anthropic/Claude-Sonnet-4.5":                  3,
		"us.anthropic.claude-sonnet-4-5-20250929-v1:0": 3,
		"claude-opus-4-5@20251101":                     5,
		"claude-opus-4-6[1m]":                          5,
		"models/gemini-3-pro-preview":                  2,
		"gpt-4o-2024-08-06":                            2.5,
		"gpt-4o-2024-05-13":                            5,
		"openai/gpt-4.1-2025-04-14":                    77,
		"small":                                        88,
		"claude-sonnet-4-99":                           0,
		"gpt-5.99":                                     0,
		"gpt-5-huge":                                   0,
		"":                                             0,
	} {
		if rates, known := c.ListRates(model); rates.Input != want || known != (want > 0) {
			t.Errorf("%q: input at %v (%t), want %v", model, rates.Input, known, want)
		}
	}
}

func TestOnlyTheContractsOwnPricesMakeACost(t *testing.T) {
	c := parse(t, "models: {prices: {flat: {input: 4, output: 8}, caching: {input: 4, output: 8, cached_input: 1, cache_write: 6}}}")
	used := trace.Tokens{Input: 10e6, Output: 1e6, Cached: 7e6, CacheWrite: 2e6}
	for model, want := range map[string]float64{"flat": 48, "caching": 31, "gpt-4o": 0} {
		if got, known := c.Price(model, used); got != want || known != (want > 0) {
			t.Errorf("%s costs %v (%t), want %v", model, got, known, want)
		}
	}
	if got, _ := c.Price("caching", trace.Tokens{Input: 1e6, Cached: 5e6, CacheWrite: 5e6}); got != 1 {
		t.Errorf("with more in the cache than was sent, it costs %v", got)
	}
}
