package block

import (
	"slices"

	"github.com/signalbox-dev/signalbox/internal/routing"
)

// ServerTLS is what a host, or the whole proxy, offers clients. A nil list is the default.
type ServerTLS struct {
	Versions, Ciphers []uint16
	MaxRequestLine    int
}

// Settings is nil for the defaults.
func (s ServerTLS) Settings() *routing.ServerTLS {
	if s.Versions == nil && s.Ciphers == nil && s.MaxRequestLine == 0 {
		return nil
	}
	settings := &routing.ServerTLS{CipherSuites: s.Ciphers, MaxRequestLine: s.MaxRequestLine}
	if s.Versions != nil {
		settings.MinVersion = slices.Min(s.Versions)
		settings.MaxVersion = slices.Max(s.Versions)
	}
	return settings
}
