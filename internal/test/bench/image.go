package main

import (
	"archive/tar"
	"errors"
	"io"
	"os"
	"path"

	"github.com/google/go-containerregistry/pkg/v1/mutate"
	"github.com/google/go-containerregistry/pkg/v1/tarball"
)

const imageFile = "bin/signalbox-image.tar"

// extractProgram copies /signalbox out of an image, so that what is measured is what is shipped.
func extractProgram(imagePath, to string) error {
	image, err := tarball.ImageFromPath(imagePath, nil)
	if err != nil {
		return err
	}
	content := mutate.Extract(image)
	defer content.Close()
	files := tar.NewReader(content)
	for {
		header, err := files.Next()
		if err != nil {
			return err
		}
		if path.Base(header.Name) == "signalbox" {
			return writeProgram(to, files)
		}
	}
}

// writeProgram copies in small pieces, as a container runtime does. After one large write,
// the kernel maps the file in large pages, and counts all of it as resident.
func writeProgram(to string, program io.Reader) error {
	file, err := os.OpenFile(to, os.O_WRONLY|os.O_CREATE|os.O_TRUNC, 0o700)
	if err != nil {
		return err
	}
	_, err = io.Copy(file, program)
	return errors.Join(err, file.Close())
}
