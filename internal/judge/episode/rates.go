package episode

import "github.com/setback-dev/setback/internal/judge/contract"

// ListRates returns what a model charges, for estimates. The tracker's own books never use it.
func (t *Tracker) ListRates(model string) (contract.Rates, bool) { return t.contract.ListRates(model) }
