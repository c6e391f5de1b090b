package main

import (
	"archive/tar"
	"bytes"
	"context"
	"crypto/x509"
	"debug/elf"
	"errors"
	"io"
	"log"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	"github.com/google/go-containerregistry/pkg/name"
	"github.com/google/go-containerregistry/pkg/registry"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/mutate"
	"github.com/google/go-containerregistry/pkg/v1/remote"
	"github.com/google/go-containerregistry/pkg/v1/tarball"
	"github.com/google/go-containerregistry/pkg/v1/types"
	"github.com/google/go-containerregistry/pkg/v1/validate"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

const (
	root      = "../../.."
	signalbox = "--program=signalbox=./internal/cmd/signalbox"
)

func files(t *testing.T, image v1.Image) map[string][]byte {
	t.Helper()
	stream := mutate.Extract(image)
	defer stream.Close()
	contents := map[string][]byte{}
	for archive := tar.NewReader(stream); ; {
		header, err := archive.Next()
		if errors.Is(err, io.EOF) {
			return contents
		}
		require.NoError(t, err)
		assert.Zero(t, header.ModTime.Unix(), header.Name)
		assert.EqualValues(t, 0o004, header.Mode&0o006, "%s is readable, and not writable, by the image's user", header.Name)
		contents[header.Name], err = io.ReadAll(archive)
		require.NoError(t, err)
	}
}

func TestTarballIsReproducibleAndItsBinaryRuns(t *testing.T) {
	dir := t.TempDir()
	build := func(file string) []byte {
		file = filepath.Join(dir, file)
		require.NoError(t, builder{root, compile, io.Discard}.run(t.Context(), []string{signalbox, "--tag=signalbox:test", "--version=v1.2.3", "--tarball=" + file}))
		content, err := os.ReadFile(file)
		require.NoError(t, err)
		return content
	}
	assert.True(t, bytes.Equal(build("first.tar"), build("second.tar")), "two builds differ")

	tag, err := name.NewTag("signalbox:test")
	require.NoError(t, err)
	image, err := tarball.ImageFromPath(filepath.Join(dir, "first.tar"), &tag)
	require.NoError(t, err)
	config, err := image.ConfigFile()
	require.NoError(t, err)
	assert.Equal(t, "65532:65532", config.Config.User)
	assert.Equal(t, "linux/"+runtime.GOARCH, config.Platform().String())

	contents := files(t, image)
	assert.True(t, x509.NewCertPool().AppendCertsFromPEM(contents["etc/ssl/certs/ca-certificates.crt"]))
	binary := contents[strings.TrimPrefix(config.Config.Entrypoint[0], "/")]
	executable, err := elf.NewFile(bytes.NewReader(binary))
	require.NoError(t, err)
	assert.Nil(t, executable.Section(".interp"), "there is no dynamic loader in the image")
	source, err := filepath.Abs(root)
	require.NoError(t, err)
	assert.False(t, bytes.Contains(binary, []byte(source+"/internal/cmd/signalbox/main.go\x00")), "the binary holds its build folder")

	if runtime.GOOS == "linux" {
		path := filepath.Join(dir, "signalbox")
		require.NoError(t, os.WriteFile(path, binary, 0o700))
		out, err := exec.CommandContext(t.Context(), path, "version").CombinedOutput()
		require.NoError(t, err, string(out))
		assert.Contains(t, string(out), "signalbox v1.2.3 ")
	}
}

// placeholder stands in for compile, since a cold cross-compile takes minutes.
func placeholder(_ context.Context, _, _, architecture, _ string) ([]byte, error) {
	return []byte(architecture), nil
}

func TestOnlyTheNamedProgramMayBindLowPorts(t *testing.T) {
	s := &spec{programs: []program{{name: "server"}, {name: "launcher"}}, lowPorts: []string{"launcher"}, license: "Apache-2.0"}
	image, err := builder{root: root, compile: placeholder}.image(t.Context(), "amd64", s)
	require.NoError(t, err)
	stream := mutate.Extract(image)
	defer stream.Close()
	capabilities := map[string]string{}
	for archive := tar.NewReader(stream); ; {
		header, err := archive.Next()
		if errors.Is(err, io.EOF) {
			break
		}
		require.NoError(t, err)
		if value, found := header.PAXRecords["SCHILY.xattr.security.capability"]; found {
			capabilities[header.Name] = value
		}
	}
	assert.Equal(t, map[string]string{"launcher": bindLowPorts}, capabilities)
	assert.Contains(t, files(t, image), "LICENSE")
}

func TestPushSendsBothArchitectures(t *testing.T) {
	t.Setenv("DOCKER_CONFIG", t.TempDir())
	server := httptest.NewServer(registry.New(registry.Logger(log.New(io.Discard, "", 0))))
	defer server.Close()
	reference := server.Listener.Addr().String() + "/team/signalbox:v1"
	var out strings.Builder
	require.NoError(t, builder{root, placeholder, &out}.run(t.Context(), []string{signalbox, "--tag=" + reference, "--push"}))

	tag, err := name.NewTag(reference)
	require.NoError(t, err)
	index, err := remote.Index(tag)
	require.NoError(t, err)
	require.NoError(t, validate.Index(index))
	digest, err := index.Digest()
	require.NoError(t, err)
	assert.Contains(t, out.String(), digest.String())
	for _, architecture := range []string{"amd64", "arm64"} {
		image, err := remote.Image(tag, remote.WithPlatform(v1.Platform{OS: "linux", Architecture: architecture}))
		require.NoError(t, err)
		manifest, err := image.Manifest()
		require.NoError(t, err)
		assert.Equal(t, types.OCIManifestSchema1, manifest.MediaType)
		assert.Equal(t, types.OCIConfigJSON, manifest.Config.MediaType)
		assert.Equal(t, architecture, string(files(t, image)["signalbox"]))
	}
}

func TestBadArgumentsFailBeforeCompiling(t *testing.T) {
	assert.ErrorContains(t, builder{}.run(t.Context(), []string{"--tag=Not An Image", "--push"}), "REGISTRY/NAME:TAG")
	assert.ErrorContains(t, builder{}.run(t.Context(), []string{"--tag=a"}), "--tarball")
	assert.ErrorContains(t, builder{}.run(t.Context(), []string{"--tag=a", "--push"}), "--program")
	assert.ErrorContains(t, builder{}.run(t.Context(), []string{"--tag=a", "--push", signalbox, "--low-ports=b"}), "--low-ports")
}
