//go:build !unix

package discover

import "os"

func stat(path string) (state, error) {
	info, err := os.Stat(path)
	if err != nil {
		return state{}, err
	}
	return state{size: info.Size(), modified: info.ModTime().UnixNano()}, nil
}
