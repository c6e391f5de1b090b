package rawsocket

import (
	"bytes"
	"io"
	"net"
	"os"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

func TestWritesArriveInOrderAndKeepToTheirDeadline(t *testing.T) {
	listener, err := new(net.ListenConfig).Listen(t.Context(), "tcp", "127.0.0.1:0")
	require.NoError(t, err)
	defer listener.Close()
	conn, err := new(net.Dialer).DialContext(t.Context(), "tcp", listener.Addr().String())
	require.NoError(t, err)
	peer, err := listener.Accept()
	require.NoError(t, err)
	defer peer.Close()

	var (
		w    Conn
		sent []byte
	)
	w.Init(conn)
	require.NoError(t, w.SetWriteDeadline(time.Now().Add(200*time.Millisecond)))
	// Nobody reads, so the socket fills up, most likely within a piece.
	for i := 0; err == nil; i++ {
		var n int
		piece := bytes.Repeat([]byte{byte(i)}, 9973)
		n, err = w.Write(piece)
		sent = append(sent, piece[:n]...)
	}
	require.ErrorIs(t, err, os.ErrDeadlineExceeded)
	require.NoError(t, conn.Close())
	_, err = w.Write([]byte("late"))
	require.ErrorIs(t, err, net.ErrClosed)

	received, err := io.ReadAll(peer)
	require.NoError(t, err)
	require.True(t, bytes.Equal(sent, received))
}
