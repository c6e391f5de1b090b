package main

import (
	"archive/tar"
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
			program, err := io.ReadAll(files)
			if err != nil {
				return err
			}
			return os.WriteFile(to, program, 0o700)
		}
	}
}
