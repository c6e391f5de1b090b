// Command image builds the OCI image with no Docker engine and no base image. The
// same source, version and Go release give the same digest.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"runtime"

	"github.com/google/go-containerregistry/pkg/authn"
	"github.com/google/go-containerregistry/pkg/name"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/remote"
	"github.com/google/go-containerregistry/pkg/v1/tarball"
)

var architectures = []string{"amd64", "arm64"}

func main() {
	b := builder{root: ".", compile: compile, out: os.Stdout}
	if err := b.run(context.Background(), os.Args[1:]); err != nil {
		fmt.Fprintln(os.Stderr, "image:", err)
		os.Exit(1)
	}
}

type builder struct {
	// root is the repository's folder.
	root    string
	compile func(ctx context.Context, root, architecture, version string) ([]byte, error)
	out     io.Writer
}

func (b builder) run(ctx context.Context, args []string) error {
	flags := flag.NewFlagSet("image", flag.ContinueOnError)
	reference := flags.String("tag", "signalbox:dev", "the image's name and tag")
	version := flags.String("version", "dev", "what `signalbox version` reports")
	file := flags.String("tarball", "", "write the image for this machine's architecture to this file")
	push := flags.Bool("push", false, "push the image for all architectures")
	if err := flags.Parse(args); err != nil {
		return err
	}
	tag, err := name.NewTag(*reference)
	switch {
	case err != nil:
		return fmt.Errorf("%q cannot name an image; write REGISTRY/NAME:TAG in lower case: %w", *reference, err)
	case *push == (*file != ""):
		return errors.New("give one of --tarball and --push")
	case *push:
		return b.push(ctx, tag, *version)
	default:
		return b.writeTarball(ctx, tag, *version, *file)
	}
}

func (b builder) writeTarball(ctx context.Context, tag name.Tag, version, file string) error {
	image, err := b.image(ctx, runtime.GOARCH, version)
	if err != nil {
		return err
	}
	if err := os.MkdirAll(filepath.Dir(file), 0o755); err != nil {
		return err
	}
	if err := tarball.WriteToFile(file, tag, image); err != nil {
		return err
	}
	_, err = fmt.Fprintf(b.out, "Wrote %s for linux/%s to %s\n", tag, runtime.GOARCH, file)
	return err
}

func (b builder) push(ctx context.Context, tag name.Tag, version string) error {
	images := make([]v1.Image, len(architectures))
	for i, architecture := range architectures {
		var err error
		if images[i], err = b.image(ctx, architecture, version); err != nil {
			return err
		}
	}
	index, err := newIndex(images)
	if err != nil {
		return err
	}
	if err := remote.WriteIndex(tag, index, remote.WithContext(ctx), remote.WithAuthFromKeychain(authn.DefaultKeychain)); err != nil {
		return fmt.Errorf("pushing %s: %w", tag, err)
	}
	digest, err := index.Digest()
	if err != nil {
		return err
	}
	_, err = fmt.Fprintf(b.out, "Pushed %s@%s\n", tag, digest)
	return err
}

func (b builder) image(ctx context.Context, architecture, version string) (v1.Image, error) {
	binary, err := b.compile(ctx, b.root, architecture, version)
	if err != nil {
		return nil, err
	}
	license, err := os.ReadFile(filepath.Join(b.root, "LICENSE"))
	if err != nil {
		return nil, err
	}
	return newImage(architecture, version, binary, license)
}
