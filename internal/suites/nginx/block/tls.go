package block

import (
	"slices"

	"github.com/signalbox-dev/signalbox/internal/routing"
)

// ServerTLS is what a host, or the whole proxy, offers clients. A nil list is the default.
type ServerTLS struct{ Versions, Ciphers []uint16 }

func (s ServerTLS) Settings() *routing.ServerTLS {
	if s.Versions == nil && s.Ciphers == nil {
		return nil
	}
	settings := &routing.ServerTLS{CipherSuites: s.Ciphers}
	if s.Versions != nil {
		settings.MinVersion = slices.Min(s.Versions)
		settings.MaxVersion = slices.Max(s.Versions)
	}
	return settings
}
