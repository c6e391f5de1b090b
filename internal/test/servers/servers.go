// Package servers runs real servers on loopback, each for one test.
package servers

import (
	"context"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/signalbox-dev/signalbox/internal/test/controlplane"
)

// Server is a running program.
type Server struct {
	Address string
	// Stop ends it before the test does.
	Stop func()
}

// FreeAddress returns a loopback address that nothing listens on.
func FreeAddress(t testing.TB) string {
	t.Helper()
	listener, err := new(net.ListenConfig).Listen(t.Context(), "tcp", "127.0.0.1:0")
	require.NoError(t, err)
	require.NoError(t, listener.Close())
	return listener.Addr().String()
}

// Start runs a program, and waits until it listens at the address.
func Start(t testing.TB, address, program string, args ...string) *Server {
	t.Helper()
	ctx, cancel := context.WithCancel(t.Context())
	command := exec.CommandContext(ctx, program, args...)
	command.Dir, command.Stderr = t.TempDir(), os.Stderr
	server := &Server{address, sync.OnceFunc(func() {
		cancel()
		_ = command.Wait()
	})}
	t.Cleanup(server.Stop)
	require.NoError(t, command.Start())
	require.Eventually(t, func() bool {
		conn, err := new(net.Dialer).DialContext(ctx, "tcp", address)
		return err == nil && conn.Close() == nil
	}, time.Minute, 10*time.Millisecond, "%s does not listen", program)
	return server
}

var redisPath = sync.OnceValues(func() ([]byte, error) {
	install := exec.Command(controlplane.RepoPath("hack/redis.sh"))
	install.Stderr = os.Stderr
	return install.Output()
})

// Redis starts an empty server that saves nothing. In args, PORT stands for its port.
func Redis(t testing.TB, args ...string) *Server {
	t.Helper()
	path, err := redisPath()
	require.NoError(t, err)
	address := FreeAddress(t)
	_, port, _ := net.SplitHostPort(address)
	args = append([]string{"--bind", "127.0.0.1", "--port", port, "--save", ""}, args...)
	for i := range args {
		args[i] = strings.ReplaceAll(args[i], "PORT", port)
	}
	return Start(t, address, strings.TrimSpace(string(path)), args...)
}

// Sentinel starts a Redis Sentinel that watches a primary under a name, and needs no other to agree.
func Sentinel(t testing.TB, name, primary string) *Server {
	t.Helper()
	path, err := redisPath()
	require.NoError(t, err)
	address := FreeAddress(t)
	_, port, _ := net.SplitHostPort(address)
	primaryHost, primaryPort, _ := net.SplitHostPort(primary)
	config := filepath.Join(t.TempDir(), "sentinel.conf")
	text := fmt.Sprintf("bind 127.0.0.1\nport %s\nsentinel monitor %s %s %s 1\n", port, name, primaryHost, primaryPort)
	require.NoError(t, os.WriteFile(config, []byte(text), 0o600))
	return Start(t, address, strings.TrimSpace(string(path)), config, "--sentinel")
}
