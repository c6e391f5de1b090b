//go:build oracle

package serve

import (
	"bufio"
	"bytes"
	"encoding/base64"
	"maps"
	"math/rand/v2"
	"net/http"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/signalbox-dev/signalbox/internal/test/servers"
)

// describing answers each request with what nginx took it for.
const describing = `
lingering_close off;
location / {
	content_by_lua_block {
		ngx.req.read_body()
		local text = ngx.req.get_method() .. " " .. ngx.var.request_uri .. " " .. (ngx.req.get_body_data() or "")
		ngx.status = 202
		ngx.header["X-Request"] = ngx.encode_base64(text)
		ngx.header["Content-Length"] = 0
	}
}`

// throughNginx returns the method, target and body of each request up to the first that is refused.
func throughNginx(t *testing.T, socket, sent string) (all []string) {
	reader := bufio.NewReader(bytes.NewReader(servers.Converse(t, socket, sent)))
	for {
		response, err := http.ReadResponse(reader, nil)
		if err == nil && response.StatusCode == http.StatusContinue {
			continue
		}
		if err != nil || response.StatusCode != http.StatusAccepted {
			return all
		}
		text, err := base64.StdEncoding.DecodeString(response.Header.Get("X-Request"))
		require.NoError(t, err)
		all = append(all, string(text))
	}
}

// passedOn is the same for a server in this process.
func passedOn(requests []handled) (all []string) {
	for _, h := range requests {
		if h.refusal != 0 || h.Broken {
			break
		}
		all = append(all, h.Method+" "+originForm(h.Target)+" "+h.Body)
	}
	return all
}

// requireAgreement fails if the loop passes on a request that both peers refuse, or that either reads otherwise.
func requireAgreement(t *testing.T, socket, sent string) (confirmedByNginx int) {
	// nginx reads every body here, so the others must too.
	sent = strings.ReplaceAll(sent, "skip", "read")
	const piece = 1 << 20
	ours := passedOn(throughLoop(t, newScripted(sent, piece)))
	nginx := throughNginx(t, socket, sent)
	standard := passedOn(throughNetHTTP(t, newScripted(sent, piece)))
	require.LessOrEqual(t, len(ours), max(len(nginx), len(standard)), "only the loop takes all of %q from %q", ours, sent)
	for _, theirs := range [][]string{nginx, standard} {
		for i := range min(len(ours), len(theirs)) {
			require.Equal(t, theirs[i], ours[i], "%q", sent)
		}
	}
	return min(len(ours), len(nginx))
}

func TestOracleFramesRequestsAlike(t *testing.T) {
	socket := servers.Nginx(t, describing)
	for _, sent := range slices.Concat(slices.Collect(maps.Keys(streams)), refused) {
		requireAgreement(t, socket, sent+plainGet)
	}
	random, confirmed := rand.New(rand.NewPCG(3, 4)), 0
	const cases = 10_000
	for range cases {
		confirmed += requireAgreement(t, socket, mutatedStream(random))
	}
	require.Greater(t, confirmed, cases/2)
}

// FuzzRequestsBesideNginx sends any bytes to the loop, to net/http's server and to nginx.
func FuzzRequestsBesideNginx(f *testing.F) {
	socket := servers.Nginx(f, describing)
	for sent := range streams {
		f.Add(sent + plainGet)
	}
	f.Fuzz(func(t *testing.T, sent string) { requireAgreement(t, socket, sent) })
}
