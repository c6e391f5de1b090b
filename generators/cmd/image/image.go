package main

import (
	"archive/tar"
	"bytes"
	"encoding/pem"
	"io"
	"strings"
	"time"

	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/empty"
	"github.com/google/go-containerregistry/pkg/v1/mutate"
	"github.com/google/go-containerregistry/pkg/v1/tarball"
	"github.com/google/go-containerregistry/pkg/v1/types"
	"golang.org/x/crypto/x509roots/fallback/bundle"
)

// A numeric user lets the kubelet verify runAsNonRoot.
const user = "65532:65532"

var epoch = time.Unix(0, 0).UTC()

// entry is a file or, if its name ends in a slash, a folder. Root owns them all.
type entry struct {
	name    string
	mode    int64
	content []byte
	// capabilities is the file's security.capability attribute, if it has one.
	capabilities string
}

// bindLowPorts is cap_net_bind_service=ep, in the kernel's format.
const bindLowPorts = "\x01\x00\x00\x02\x00\x04\x00\x00" + "\x00\x00\x00\x00\x00\x00\x00\x00\x00\x00\x00\x00"

func newImage(s *spec, architecture string, files []entry) (v1.Image, error) {
	labels := map[string]string{
		"org.opencontainers.image.title":   s.programs[0].name,
		"org.opencontainers.image.version": s.version,
	}
	if s.license != "" {
		labels["org.opencontainers.image.licenses"] = s.license
	}
	image, err := mutate.ConfigFile(mutate.MediaType(empty.Image, types.OCIManifestSchema1), &v1.ConfigFile{
		OS:           "linux",
		Architecture: architecture,
		Created:      v1.Time{Time: epoch},
		RootFS:       v1.RootFS{Type: "layers"},
		Config: v1.Config{
			User:       user,
			Entrypoint: []string{"/" + s.programs[0].name},
			Cmd:        s.args,
			Labels:     labels,
		},
	})
	if err != nil {
		return nil, err
	}
	layer, err := newLayer(append([]entry{
		{name: "etc/", mode: 0o555},
		{name: "etc/ssl/", mode: 0o555},
		{name: "etc/ssl/certs/", mode: 0o555},
		{name: "etc/ssl/certs/ca-certificates.crt", mode: 0o444, content: rootCertificates()},
	}, files...))
	if err != nil {
		return nil, err
	}
	return mutate.Append(mutate.ConfigMediaType(image, types.OCIConfigJSON),
		mutate.Addendum{Layer: layer, History: v1.History{Created: v1.Time{Time: epoch}, CreatedBy: "make image"}})
}

func newLayer(entries []entry) (v1.Layer, error) {
	var archive bytes.Buffer
	writer := tar.NewWriter(&archive)
	for _, e := range entries {
		header := &tar.Header{Typeflag: tar.TypeReg, Name: e.name, Mode: e.mode, Size: int64(len(e.content)), ModTime: epoch}
		if strings.HasSuffix(e.name, "/") {
			header.Typeflag = tar.TypeDir
		}
		if e.capabilities != "" {
			header.PAXRecords = map[string]string{"SCHILY.xattr.security.capability": e.capabilities}
		}
		if err := writer.WriteHeader(header); err != nil {
			return nil, err
		}
		if _, err := writer.Write(e.content); err != nil {
			return nil, err
		}
	}
	if err := writer.Close(); err != nil {
		return nil, err
	}
	open := func() (io.ReadCloser, error) { return io.NopCloser(bytes.NewReader(archive.Bytes())), nil }
	return tarball.LayerFromOpener(open, tarball.WithMediaType(types.OCILayer), tarball.WithCompressedCaching)
}

// rootCertificates come from a module in go.mod, not from the build machine. Roots that
// are trusted only under a constraint are left out, since a PEM file cannot state one.
func rootCertificates() []byte {
	var roots []byte
	for root := range bundle.Roots() {
		if root.Constraint == nil {
			roots = append(roots, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: root.Certificate})...)
		}
	}
	return roots
}

func newIndex(images []v1.Image) (v1.ImageIndex, error) {
	index := mutate.IndexMediaType(empty.Index, types.OCIImageIndex)
	for _, image := range images {
		config, err := image.ConfigFile()
		if err != nil {
			return nil, err
		}
		index = mutate.AppendManifests(index, mutate.IndexAddendum{Add: image, Descriptor: v1.Descriptor{Platform: config.Platform()}})
	}
	return index, nil
}
