// Package contract holds all policy: it loads a recovery contract, checks a move
// against it, and decides which moves are open. It has no clock and, once loaded, no I/O.
package contract

import (
	"cmp"
	_ "embed"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"

	"github.com/setback-dev/setback/failure"
	"github.com/setback-dev/setback/internal/base/textio"
	"github.com/setback-dev/setback/internal/base/words"
	"github.com/setback-dev/setback/internal/base/yamlform"
)

// The names of the built-in contracts.
const (
	Default = "default"
	Strict  = "strict"
	// none is the empty base under Default.
	none = "none"
)

var (
	//go:embed default.yaml
	defaultYAML []byte
	//go:embed strict.yaml
	strictYAML []byte
)

const (
	maxSize  = 4 << 20
	maxChain = 16
)

// Contract is a contract with all that it inherits. It is safe for concurrent use.
type Contract struct {
	// Name is a built-in name or a path.
	Name string
	doc  document

	namesCommands, hasOrder bool
}

// Load reads a built-in contract by name, or a file. Each line of an error is one problem.
func Load(name string) (*Contract, error) {
	text, err := read(name)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", name, err)
	}
	return Parse(name, text)
}

// Parse reads a contract from text. A path in its extends is relative to name.
func Parse(name string, text []byte) (*Contract, error) {
	doc, err := resolve(name, text, nil)
	if err != nil {
		return nil, err
	}
	c := &Contract{Name: name, doc: doc}
	c.namesCommands = slices.ContainsFunc(doc.Tools, func(t toolEntry) bool { return t.Command != "" }) ||
		slices.ContainsFunc(doc.Classify, func(entry classifyEntry) bool { return entry.Command != "" })
	c.hasOrder = slices.ContainsFunc(doc.FailClosedRules, func(r failClosedRule) bool { return len(r.Before) > 0 })
	if err := c.validate(); err != nil {
		return nil, err
	}
	return c, nil
}

// YAML returns the contract as one file that inherits nothing.
func (c *Contract) YAML() ([]byte, error) {
	doc := c.doc
	doc.Version, doc.Extends = 1, &pathWord{path: none}
	return yamlform.Encode(doc)
}

func read(name string) ([]byte, error) {
	switch name {
	case Default:
		return defaultYAML, nil
	case Strict:
		return strictYAML, nil
	}
	var text []byte
	file, err := os.Open(name)
	if err == nil {
		defer func() { _ = file.Close() }()
		text, err = textio.ReadAll(file, maxSize)
	}
	var pathError *fs.PathError
	switch {
	case errors.Is(err, textio.ErrTooLarge):
		return nil, errors.New("past a limit: a contract larger than 4 MiB")
	case errors.Is(err, fs.ErrNotExist) && isIdentifier(filepath.Base(name)):
		return nil, fmt.Errorf("no such file or built-in contract; did you mean %q?", words.Nearest(filepath.Base(name), []string{Default, Strict}))
	case errors.As(err, &pathError):
		return nil, pathError.Err
	}
	return text, err
}

func resolve(name string, text []byte, chain []string) (doc document, _ error) {
	if err := yamlform.Decode(name, text, &doc); err != nil {
		return doc, err
	}
	lone := doc.recoveryRule
	lone.Place = yamlform.Place{}
	if !reflect.ValueOf(lone).IsZero() {
		doc.RecoveryRules = append(doc.RecoveryRules, doc.recoveryRule)
	}
	doc.recoveryRule = recoveryRule{}
	if err := doc.checkShadows(); err != nil {
		return doc, err
	}
	extends := cmp.Or(doc.Extends, &pathWord{path: Default})
	base := extends.path
	switch lower := strings.ToLower(base); {
	case lower == none:
		return doc, nil
	case lower == Default || lower == Strict:
		base = lower
	case !filepath.IsAbs(base):
		base = filepath.Join(filepath.Dir(name), base)
		if base == Default || base == Strict {
			base = "./" + base
		}
	}
	builtIn := base == Default || base == Strict
	chain = append(chain, filepath.Clean(name))
	if !builtIn && slices.Contains(chain, filepath.Clean(base)) {
		return doc, extends.Errorf("extends: the contracts extend each other in a circle: %s", strings.Join(append(chain, base), " → "))
	}
	if len(chain) > maxChain && !builtIn {
		return doc, extends.Errorf("past a limit: an extends chain of more than %d contracts", maxChain)
	}
	baseText, err := read(base)
	if err != nil {
		return doc, extends.Errorf("extends: %s: %w", base, err)
	}
	inherited, err := resolve(base, baseText, chain)
	if err == nil {
		err = doc.checkOverrides(&inherited)
	}
	if err != nil {
		return doc, err
	}
	doc.inherit(&inherited)
	return doc, nil
}

// inherit puts the document's own entries first. Lookups take the first match, so they replace the base's.
func (d *document) inherit(base *document) {
	d.Classes, d.Rules = overlay(base.Classes, d.Classes), overlay(base.Rules, d.Rules)
	d.Tools = append(d.Tools, withoutHidden(base.Tools, d.Tools, (*toolEntry).hides)...)
	d.Classify = append(d.Classify, withoutHidden(base.Classify, d.Classify, (*classifyEntry).hides)...)
	d.ExpectedFailures = append(d.ExpectedFailures, base.ExpectedFailures...)
	d.FailClosedRules = append(d.FailClosedRules, withoutHidden(base.FailClosedRules, d.FailClosedRules, (*failClosedRule).hides)...)
	d.Routes = append(d.Routes, base.Routes...)
	own := slices.Clone(d.RecoveryRules)
	for _, rule := range withoutHidden(base.RecoveryRules, own, (*recoveryRule).hides) {
		had := len(rule.Classes)
		rule.Classes = slices.DeleteFunc(slices.Clone(rule.Classes), func(w classWord) bool {
			return slices.ContainsFunc(own, func(r recoveryRule) bool { return r.Tool == rule.Tool && r.Classes.names(w.class) })
		})
		if had == 0 || len(rule.Classes) > 0 {
			d.RecoveryRules = append(d.RecoveryRules, rule)
		}
	}
	replaced := slices.Clone(d.FallbackRules)
	for _, rule := range withoutHidden(base.FallbackRules, replaced, (*fallbackRule).hides) {
		if !slices.ContainsFunc(replaced, func(r fallbackRule) bool { return r.From == rule.From }) {
			d.FallbackRules = append(d.FallbackRules, rule)
		}
	}
	stillIncluded := slices.DeleteFunc(base.Eligibility.Include, func(w classWord) bool { return d.Eligibility.Exclude.names(w.class) })
	d.Eligibility.Include = append(d.Eligibility.Include, stillIncluded...)
	for _, w := range base.Eligibility.Exclude {
		if !d.Eligibility.Exclude.names(w.class) {
			d.Eligibility.Exclude = append(d.Eligibility.Exclude, w)
		}
	}
	d.Eligibility.Tools = append(d.Eligibility.Tools, withoutHidden(base.Eligibility.Tools, d.Eligibility.Tools, (*eligibilityEntry).hides)...)
	d.Models.Prices = overlay(base.Models.Prices, d.Models.Prices)
	d.Models.Upstreams = overlay(base.Models.Upstreams, d.Models.Upstreams)
	fillUnset(&d.Models, &base.Models)
	fillUnset(&d.Budget, &base.Budget)
	fillUnset(&d.Backoff, &base.Backoff)
	fillUnset(&d.Breaker, &base.Breaker)
	fillUnset(&d.Escalation, &base.Escalation)
	fillUnset(&d.Require, &base.Require)
}

func (l classList) names(class failure.Class) bool {
	return slices.ContainsFunc(l, func(w classWord) bool { return w.class == class })
}

func overlay[K comparable, V any](base, own map[K]V) map[K]V {
	if base == nil {
		return own
	}
	maps.Copy(base, own)
	return base
}

func fillUnset[T any](own, base *T) {
	to, from := reflect.ValueOf(own).Elem(), reflect.ValueOf(base).Elem()
	for i := range to.NumField() {
		if to.Field(i).IsZero() {
			to.Field(i).Set(from.Field(i))
		}
	}
}
