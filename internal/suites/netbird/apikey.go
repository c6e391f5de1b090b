package netbird

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"strings"
	"sync/atomic"
	"unicode"
)

// APIKey is the token for the Management API. No error repeats it.
type APIKey struct {
	// File, if set, is read at each use, so that the key can be rotated.
	File string

	last atomic.Pointer[string]
}

// Set checks a key, and has it used.
func (k *APIKey) Set(key string) error {
	key = strings.TrimSpace(key)
	if strings.ContainsFunc(key, func(r rune) bool { return r <= ' ' || r >= unicode.MaxASCII }) {
		return errors.New("the NetBird API key holds a space or another character that no token has")
	}
	k.last.Store(&key)
	return nil
}

// Load reads the file.
func (k *APIKey) Load() error {
	text, err := os.ReadFile(k.File)
	if err != nil {
		return err
	}
	if strings.TrimSpace(string(text)) == "" {
		return fmt.Errorf("%s is empty", k.File)
	}
	return k.Set(string(text))
}

// Get returns the last good key while the file is being replaced, or holds none.
func (k *APIKey) Get() string {
	if k.File != "" {
		_ = k.Load()
	}
	return *cmp.Or(k.last.Load(), new(""))
}
