package cli

import (
	"bytes"
	"fmt"
	"io"
	"os"
	"path/filepath"

	"github.com/setback-dev/setback/internal/judge/contract"
)

// hookContract loads a contract, or else the copy of it that last loaded, so that a bad edit lifts no guard.
// With that copy it also returns the fault. With neither, the contract is nil.
func hookContract(name string) (*contract.Contract, error) {
	rules, fault := contract.Load(name)
	if name == contract.Default || name == contract.Strict {
		return rules, fault
	}
	absolute, _ := filepath.Abs(name)
	copyPath, err := stateFile("contract-" + contract.Digest([]byte(absolute)) + ".yaml")
	if err != nil {
		return rules, fault
	}
	if fault == nil {
		// The contract is in force whether or not it can be copied.
		_ = keepCopy(rules, copyPath)
		return rules, nil
	}
	kept, err := contract.Load(copyPath)
	if err != nil {
		return nil, fault
	}
	return kept, fmt.Errorf("the hook goes by the contract as it last loaded: %w", fault)
}

func keepCopy(rules *contract.Contract, path string) error {
	text, err := rules.YAML()
	if earlier, _ := os.ReadFile(path); err != nil || bytes.Equal(earlier, text) {
		return err
	}
	return replaceFile(path, func(out io.Writer) error {
		_, err := out.Write(text)
		return err
	})
}
