package controlplane

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

const widgetCRD = `
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: widgets.example.test}
spec:
  group: example.test
  scope: Namespaced
  names: {kind: Widget, plural: widgets}
  versions:
  - {name: v1, served: true, storage: true, schema: {openAPIV3Schema: {type: object}}}
`

func TestRolesAndObjectsOutliveARestart(t *testing.T) {
	t.Parallel()
	ctx := t.Context()
	crds := t.TempDir()
	require.NoError(t, os.WriteFile(filepath.Join(crds, "widget.yaml"), []byte(widgetCRD), 0o600))
	c, err := Start(ctx, Options{CRDs: []string{crds}})
	require.NoError(t, err)
	defer c.Stop()

	widgets, err := Decode([]byte("# only a comment\n---\napiVersion: example.test/v1\nkind: Widget\nmetadata: {name: one}"))
	require.NoError(t, err)
	require.NoError(t, c.Apply(ctx, "default", widgets...))
	config, err := c.RoleConfig(ctx, Role{Rules: []rbacv1.PolicyRule{{APIGroups: []string{""}, Resources: []string{"services"}, Verbs: []string{"list"}}}})
	require.NoError(t, err)
	limited, err := client.New(config, client.Options{})
	require.NoError(t, err)

	c.StopAPIServer()
	require.Error(t, c.Client.List(ctx, &corev1.ServiceList{}))
	require.NoError(t, c.StartAPIServer(ctx))

	require.NoError(t, limited.List(ctx, &corev1.ServiceList{}))
	assert.True(t, apierrors.IsForbidden(limited.List(ctx, &corev1.SecretList{})))
	out, err := c.Kubectl(ctx, "get", "widgets", "--output=name")
	require.NoError(t, err)
	assert.Equal(t, "widget.example.test/one\n", out)
}

func TestNothingOutlivesAKilledTest(t *testing.T) {
	const childMarker = "CONTROL_PLANE_TEST_CHILD"
	if os.Getenv(childMarker) != "" {
		c, err := Start(context.Background(), Options{})
		require.NoError(t, err)
		fmt.Println(c.supervisor.dir, strings.Trim(strings.TrimPrefix(c.Config.Host, "https://"), "/"), c.env.ControlPlane.Etcd.URL.Host)
		_, _ = io.Copy(io.Discard, os.Stdin)
		c.Stop()
		return
	}

	t.Parallel()
	child := exec.CommandContext(t.Context(), os.Args[0], "-test.run=^"+t.Name()+"$")
	child.Env = append(os.Environ(), childMarker+"=1")
	stdin, err := child.StdinPipe()
	require.NoError(t, err)
	defer stdin.Close()
	stdout, err := child.StdoutPipe()
	require.NoError(t, err)
	require.NoError(t, child.Start())
	line, err := bufio.NewReader(stdout).ReadString('\n')
	require.NoError(t, err)
	fields := strings.Fields(line)
	require.Len(t, fields, 3, line)
	require.DirExists(t, fields[0])

	require.NoError(t, child.Process.Kill())
	require.Error(t, child.Wait())

	require.EventuallyWithT(t, func(t *assert.CollectT) {
		assert.NoDirExists(t, fields[0])
		for _, address := range fields[1:] {
			if conn, err := net.Dial("tcp", address); !assert.Error(t, err) {
				conn.Close()
			}
		}
	}, time.Minute, 50*time.Millisecond)
}
