package upstream

import (
	"bufio"
	"io"
	"net"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func idleCount(c *Client) int {
	pool := c.idle.of(Peer{Address: pod})
	pool.mu.Lock()
	defer pool.mu.Unlock()
	return len(pool.conns)
}

func TestAnIdleConnectionIsCheckedBeforeAPOST(t *testing.T) {
	for name, spoil := range map[string]func(net.Conn){
		"closed":      func(conn net.Conn) { _ = conn.Close() },
		"unasked 408": func(conn net.Conn) { _, _ = io.WriteString(conn, "HTTP/1.1 408 Request Timeout\r\n\r\n") },
	} {
		accepted := make(chan net.Conn, 2)
		b := benches(t, func(conn net.Conn, reader *bufio.Reader) {
			accepted <- conn
			answering(okText)(conn, reader)
		})[0]
		require.Equal(t, "hi", b.do(t.Context(), plainRequest("POST")).Body)
		spoil(<-accepted)

		// One byte of what was sent shows that it has arrived; the rest stays for the check to find.
		direct, _ := b.exchanger.(*Client)
		pooled := direct.idle.of(Peer{Address: pod}).conns[0]
		_, _ = pooled.socket.Read(make([]byte, 1))
		assert.Equal(t, "hi", b.do(t.Context(), plainRequest("POST")).Body, name)
		assert.Equal(t, int64(2), b.dials.Load(), name)
	}
}

func TestBytesAfterAResponseAreNeverTheNextOne(t *testing.T) {
	b := benches(t, answering(okText+okHead+"Content-Length: 5\r\n\r\nextra"))[0]
	for range 2 {
		assert.Equal(t, "hi", b.do(t.Context(), plainRequest("GET")).Body)
	}
}

func TestIdleConnectionsAreBoundedAndExpire(t *testing.T) {
	b := benches(t, answering(okText))[0]
	direct, _ := b.exchanger.(*Client)
	var bodies []io.Reader
	for range 4 {
		response, err := direct.Exchange(t.Context(), plainRequest("GET"), Peer{Address: pod})
		require.NoError(t, err)
		bodies = append(bodies, response.Body)
	}
	_, err := io.ReadAll(io.MultiReader(bodies...))
	require.NoError(t, err)
	require.Eventually(t, func() bool { return idleCount(direct) == 2 }, patience, time.Millisecond)

	brief := NewClient(direct.dialer, Limits{IdlePerAddress: 2, IdleTimeout: time.Millisecond})
	defer brief.Close()
	require.Equal(t, "hi", (&bench{exchanger: brief}).do(t.Context(), plainRequest("GET")).Body)
	require.Eventually(t, func() bool { return idleCount(brief) == 0 }, patience, time.Millisecond)
}

func TestInformationalResponsesAreBounded(t *testing.T) {
	const hint = "HTTP/1.1 103 Early Hints\r\n\r\n"
	got := benches(t, answering("HTTP/1.1 100 Continue\r\n\r\n"+hint+okText))[0].do(t.Context(), plainRequest("GET"))
	assert.Equal(t, []any{[]int{103}, "hi"}, []any{got.Informed, got.Body})
	for _, sent := range []string{strings.Repeat(hint, 20_000) + okText, okHead + "A: " + strings.Repeat("x", MaxResponseHead) + "\r\n\r\n", "HTTP/1.1 101 No\r\n\r\n"} {
		assert.True(t, benches(t, answering(sent))[0].do(t.Context(), plainRequest("GET")).Failed)
	}
}
