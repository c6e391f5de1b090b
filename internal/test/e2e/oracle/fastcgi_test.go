//go:build oracle

package oracle

import (
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/signalbox-dev/signalbox/internal/suites/nginx"
	"github.com/signalbox-dev/signalbox/internal/test/harness"
	"github.com/signalbox-dev/signalbox/internal/test/pods"
	"github.com/signalbox-dev/signalbox/internal/test/traffic"
)

const script = `<?php
if (isset($_GET["to"])) { header("Location: " . $_GET["to"]); exit; }
http_response_code(201); setcookie("a", "1"); setcookie("b", "2"); error_log("to standard error");
echo implode("|", [$_SERVER["SCRIPT_NAME"], $_SERVER["REQUEST_URI"], $_SERVER["HTTP_HOST"], $_SERVER["HTTP_X_NOTE"], $_SERVER["HTTP_PROXY"] ?? "", $_SERVER["TEAM"], file_get_contents("php://input")]);`

func startPHP(e *harness.Env, dir string) (address string) {
	t := e.T
	programs, _ := filepath.Glob("/usr/sbin/php-fpm*")
	require.NotEmpty(t, programs, "php-fpm comes from hack/install-test-programs.sh")
	address = fmt.Sprint("127.0.0.1:", freePort(t))
	config := fmt.Sprintf("error_log = %s/log\n[www]\nlisten = %s\npm = static\npm.max_children = 1\n", dir, address)
	for name, content := range (values{"fpm.conf": config, "index.php": script}) {
		require.NoError(t, os.WriteFile(filepath.Join(dir, name), []byte(content), 0o600))
	}
	process := exec.Command(programs[0], "--nodaemonize", "--allow-to-run-as-root", "--no-php-ini", "--fpm-config", dir+"/fpm.conf")
	require.NoError(t, process.Start())
	t.Cleanup(func() {
		_ = process.Process.Signal(os.Interrupt)
		_ = process.Wait()
	})
	return address
}

func TestFastCGIOnPHP(t *testing.T) {
	e, dir := harness.New(t), t.TempDir()
	php := startPHP(e, dir)
	e.Expose(pods.NewService(e.Namespace, "php"), e.Network.NewPod("php").ServeTCP(pods.TargetPort(pods.NewService("", "").Spec.Ports[0]), func(conn net.Conn) {
		if to, err := net.Dial("tcp", php); err == nil {
			defer to.Close()
			go func() { _, _ = io.Copy(to, conn) }()
			_, _ = io.Copy(conn, to)
		}
		_ = conn.Close()
	}))
	app := harness.Ingress("app", "app.test", "/", "php")
	app.Annotations = values{nginx.Prefix + "backend-protocol": "FCGI", nginx.Prefix + "fastcgi-index": "index.php", nginx.Prefix + "fastcgi-params-configmap": "params"}
	e.Create(app, &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Name: "params"}, Data: values{"SCRIPT_FILENAME": dir + "$fastcgi_script_name", "TEAM": "of $host"}})
	m := e.StartManager()

	body, note := strings.Repeat("x", 200_000), strings.Repeat("n", 300)
	response := m.Await("http://app.test/?a=b", traffic.Status(http.StatusCreated),
		traffic.Method(http.MethodPut), traffic.Body(body), traffic.Header("X-Note", note), traffic.Header("Proxy", "http://proxy.test"))
	assert.Equal(t, "/index.php|/?a=b|app.test|"+note+"||of app.test|"+body, response.Body)
	assert.Len(t, response.Header["Set-Cookie"], 2)
	assert.Contains(t, m.Log(), "to standard error")
	m.Expect("http://app.test/index.php?to=/next", traffic.All(traffic.Status(http.StatusFound), traffic.ResponseHeader("Location", "/next")))
	m.Expect("http://app.test/absent.php", traffic.Status(http.StatusNotFound))
}
