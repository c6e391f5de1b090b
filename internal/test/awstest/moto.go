// Package awstest is a stand-in for AWS: moto on loopback, behind a layer that
// adds the rules that moto lacks and enforces the suite's IAM policy.
package awstest

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"regexp"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/signalbox-dev/signalbox/internal/test/controlplane"
)

// watchdog ends moto when its input closes, which happens however this process ends.
const watchdog = `exec 3<&0; (read -r _ <&3; kill $$) >/dev/null 2>&1 & exec "$0" -H 127.0.0.1 -p 0 2>&1`

var (
	listening = regexp.MustCompile(`Running on (http://127\.0\.0\.1:\d+)`)
	// lifeline is kept from the garbage collector, which would close it.
	lifeline io.Closer
)

var endpoint = sync.OnceValues(func() (string, error) {
	install := exec.Command(controlplane.RepoPath("hack/moto.sh"))
	install.Stderr = os.Stderr
	path, err := install.Output()
	if err != nil {
		return "", fmt.Errorf("installing moto: %w", err)
	}
	server := exec.Command("sh", "-c", watchdog, strings.TrimSpace(string(path)))
	server.Env = append(os.Environ(), "MOTO_EC2_LOAD_DEFAULT_AMIS=false", "AWS_EC2_METADATA_DISABLED=true", "PYTHONUNBUFFERED=1")
	output, outErr := server.StdoutPipe()
	lifeline, err = server.StdinPipe()
	if err := errors.Join(outErr, err, server.Start()); err != nil {
		return "", fmt.Errorf("starting moto: %w", err)
	}
	var said []string
	for lines := bufio.NewScanner(output); lines.Scan(); said = append(said, lines.Text()) {
		if match := listening.FindStringSubmatch(lines.Text()); match != nil {
			go func() { _, _ = io.Copy(io.Discard, output) }()
			return match[1], nil
		}
	}
	_ = lifeline.Close()
	return "", fmt.Errorf("moto did not start:\n%s", strings.Join(said, "\n"))
})

// Endpoint returns the address of this process's moto, starting it if need be.
func Endpoint(t testing.TB) string {
	t.Helper()
	address, err := endpoint()
	require.NoError(t, err)
	return address
}
