package block

import (
	"cmp"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"github.com/signalbox-dev/signalbox/internal/routing"
	"github.com/signalbox-dev/signalbox/internal/suites/nginx/parse"
)

// Backend say how a request reaches its backend. Annotations and directives both set them.
type Backend struct {
	Protocol    string
	Host        routing.Template
	ViaService  bool
	BodyLimit   int64
	Buffer      bool
	Timeouts    routing.Timeouts
	Retry       *routing.Retry
	Tries       int
	RetryWithin time.Duration

	TLSSecret       types.NamespacedName
	Verify, SendSNI bool
	VerifyDepth     int
	ServerName      string
	Versions        []uint16
	Ciphers         []uint16

	ErrorService  string
	ErrorStatuses []int
	PassErrors    bool

	// Method replaces the request's.
	Method    string
	Buffering bool
}

func (s *Backend) IsGRPC() bool { return strings.HasPrefix(s.Protocol, "GRPC") }

// Retries is nil for the proxy's own default.
func (s *Backend) Retries() *routing.Retry {
	if s.Retry == nil {
		return nil
	}
	retry := *s.Retry
	retry.Tries = cmp.Or(retry.Tries, s.Tries)
	retry.Within = s.RetryWithin
	return &retry
}

// AnonymousTLS is for a backend that no Secret describes.
func (s *Backend) AnonymousTLS(host string) *routing.BackendTLS {
	if s.ServerName == parse.RuleHost && host != "" {
		return &routing.BackendTLS{ServerName: host, SendSNI: s.SendSNI, Verify: s.Verify}
	}
	return &routing.BackendTLS{ServerName: cmp.Or(s.ServerName, host), SendSNI: s.SendSNI, Verify: s.Verify}
}
