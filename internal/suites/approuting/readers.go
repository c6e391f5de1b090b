package approuting

import (
	"sync"
	"time"
)

// LastReaders remembers which namespace last had each certificate. A SecretProviderClass that is
// missing for a moment must not give the private key to another namespace that is waiting for it.
type LastReaders struct {
	// Hold is how long a certificate stays its last reader's.
	Hold time.Duration

	mu            sync.Mutex
	byCertificate map[string]lastReader
}

type lastReader struct {
	namespace string
	// until is zero while the namespace is thought to have the certificate.
	until time.Time
}

func (l *LastReaders) note(certificate, namespace string) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.byCertificate == nil {
		l.byCertificate = map[string]lastReader{}
	}
	l.byCertificate[certificate] = lastReader{namespace: namespace}
}

// held is for a certificate that no namespace has. It returns the last that had it, and for how long that keeps it.
func (l *LastReaders) held(certificate string, now time.Time) (namespace string, left time.Duration) {
	l.mu.Lock()
	defer l.mu.Unlock()
	last, ok := l.byCertificate[certificate]
	if !ok {
		return "", 0
	}
	if last.until.IsZero() {
		last.until = now.Add(l.Hold)
		l.byCertificate[certificate] = last
	}
	if !now.Before(last.until) {
		delete(l.byCertificate, certificate)
		return "", 0
	}
	return last.namespace, last.until.Sub(now)
}
