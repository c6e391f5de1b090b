package servers

import (
	"fmt"
	"io"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

const nginxConfig = `
load_module /usr/lib/nginx/modules/ndk_http_module.so;
load_module /usr/lib/nginx/modules/ngx_http_lua_module.so;
daemon off;
master_process off;
pid nginx.pid;
events {}
http {
	access_log off;
	client_body_temp_path body;
	proxy_temp_path proxy;
	fastcgi_temp_path fastcgi;
	scgi_temp_path scgi;
	uwsgi_temp_path uwsgi;
	server {
		listen unix:%s;
		%s
	}
}
`

// Nginx runs Debian's nginx, with Lua, until the test ends. It takes the directives of one server, and returns the path of its socket.
func Nginx(t testing.TB, server string) (socket string) {
	t.Helper()
	// A test's own folder can be too long for a socket's path.
	dir, err := os.MkdirTemp("", "nginx")
	require.NoError(t, err)
	t.Cleanup(func() { _ = os.RemoveAll(dir) })
	socket = filepath.Join(dir, "socket")
	config := filepath.Join(dir, "nginx.conf")
	require.NoError(t, os.WriteFile(config, fmt.Appendf(nil, nginxConfig, socket, server), 0o600))

	command := exec.CommandContext(t.Context(), "/usr/sbin/nginx", "-p", dir, "-c", config, "-e", "/dev/null")
	require.NoError(t, command.Start(), "run hack/install-test-programs.sh")
	t.Cleanup(func() { _ = command.Wait() })
	require.Eventually(t, func() bool {
		conn, err := new(net.Dialer).DialContext(t.Context(), "unix", socket)
		return err == nil && conn.Close() == nil
	}, time.Minute, 10*time.Millisecond, "nginx did not start")
	return socket
}

// Converse sends the text to a socket of [Nginx], closes the sending half, and returns all that comes back.
func Converse(t testing.TB, socket, sent string) []byte {
	t.Helper()
	conn, err := net.DialUnix("unix", nil, &net.UnixAddr{Name: socket})
	require.NoError(t, err)
	defer conn.Close()
	require.NoError(t, conn.SetDeadline(time.Now().Add(time.Minute)))
	// nginx may hang up before it has read all, and then resets the connection.
	_, _ = io.WriteString(conn, sent)
	_ = conn.CloseWrite()
	received, err := io.ReadAll(conn)
	require.NotErrorIs(t, err, os.ErrDeadlineExceeded)
	return received
}
