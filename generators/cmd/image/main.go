// Command image builds an OCI image of Go programs with no Docker engine and no base image. The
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
	"regexp"
	"runtime"
	"slices"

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
	// root is the module's folder.
	root    string
	compile func(ctx context.Context, root, pkg, architecture, version string) ([]byte, error)
	out     io.Writer
}

// spec is what goes into the image.
type spec struct {
	// programs starts with the entry point.
	programs []program
	// lowPorts names the programs that may bind ports below 1024.
	lowPorts []string
	args     []string
	version  string
	license  string
}

type program struct{ name, pkg string }

var programPattern = regexp.MustCompile(`^([A-Za-z0-9][A-Za-z0-9._-]*)=([^-].*)$`)

func (s *spec) bindFlags(flags *flag.FlagSet) {
	appendTo := func(list *[]string) func(string) error {
		return func(value string) error {
			*list = append(*list, value)
			return nil
		}
	}
	flags.Func("program", "`NAME=PACKAGE` compiles the package to /NAME; the first is the entry point", func(value string) error {
		parts := programPattern.FindStringSubmatch(value)
		if parts == nil {
			return errors.New("write it like widgets=./cmd/widgets")
		}
		s.programs = append(s.programs, program{name: parts[1], pkg: parts[2]})
		return nil
	})
	flags.Func("low-ports", "let the program `NAME` bind ports below 1024, by a file capability", appendTo(&s.lowPorts))
	flags.Func("arg", "a default argument of the entry point; may be repeated", appendTo(&s.args))
	flags.StringVar(&s.version, "version", "dev", "the version that the image and its programs report")
	flags.StringVar(&s.license, "license", "", "an SPDX identifier; the module's file LICENSE then goes into the image")
}

func (s *spec) check() error {
	if len(s.programs) == 0 {
		return errors.New("give at least one --program=NAME=PACKAGE")
	}
	for _, name := range s.lowPorts {
		if !slices.ContainsFunc(s.programs, func(p program) bool { return p.name == name }) {
			return fmt.Errorf("--low-ports: no --program is named %q", name)
		}
	}
	return nil
}

func (b builder) run(ctx context.Context, args []string) error {
	flags, s := flag.NewFlagSet("image", flag.ContinueOnError), &spec{}
	s.bindFlags(flags)
	reference := flags.String("tag", "", "the image's name and tag")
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
	}
	if err := s.check(); err != nil {
		return err
	}
	if *push {
		return b.push(ctx, tag, s)
	}
	return b.writeTarball(ctx, tag, s, *file)
}

func (b builder) writeTarball(ctx context.Context, tag name.Tag, s *spec, file string) error {
	image, err := b.image(ctx, runtime.GOARCH, s)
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

func (b builder) push(ctx context.Context, tag name.Tag, s *spec) error {
	images := make([]v1.Image, len(architectures))
	for i, architecture := range architectures {
		var err error
		images[i], err = b.image(ctx, architecture, s)
		if err != nil {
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

func (b builder) image(ctx context.Context, architecture string, s *spec) (v1.Image, error) {
	var files []entry
	if s.license != "" {
		text, err := os.ReadFile(filepath.Join(b.root, "LICENSE"))
		if err != nil {
			return nil, err
		}
		files = append(files, entry{name: "LICENSE", mode: 0o444, content: text})
	}
	for _, p := range s.programs {
		binary, err := b.compile(ctx, b.root, p.pkg, architecture, s.version)
		if err != nil {
			return nil, err
		}
		file := entry{name: p.name, mode: 0o555, content: binary}
		if slices.Contains(s.lowPorts, p.name) {
			file.capabilities = bindLowPorts
		}
		files = append(files, file)
	}
	return newImage(s, architecture, files)
}
