package export

import (
	"errors"
	"net"
	"net/http"
	"net/http/httptest"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestOTLPIsSentAgainOnlyWhereItsSpecificationSays(t *testing.T) {
	for status, again := range map[int]bool{401: false, 404: false, 500: false, 429: true, 502: true, 503: true, 504: true} {
		collector := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
			w.Header().Set("Retry-After", "7")
			w.WriteHeader(status)
		}))
		sink := NewOTLP(&OTLPCollector{URL: collector.URL, Timeout: time.Minute}, new(net.Dialer).DialContext)
		err := sink.Send(t.Context(), [][]byte{{}})
		assert.Equal(t, !again, errors.Is(err, errRefused), status)
		if busy, isBusy := errors.AsType[*busyError](err); again && assert.True(t, isBusy, status) {
			assert.Equal(t, 7*time.Second, busy.wait)
		}
		require.NoError(t, sink.Close())
		collector.Close()
	}
}
