// Package manifest reads Kubernetes objects from files as people keep them,
// and remembers the line of every field.
package manifest

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/signalbox-dev/signalbox/pkg/kind"
	"github.com/signalbox-dev/signalbox/pkg/report"
)

// Limits on one file.
const (
	MaxBytes = 64 << 20
	MaxDepth = 100
)

// Stdin is the path that stands for standard input.
const Stdin = "-"

// Object is one object of a kind that the Reader wants.
type Object struct {
	Object kind.Object
	Kind   schema.GroupVersionKind
	File   string
	// Findings are about the manifest itself, such as fields that its kind does not have.
	Findings report.Findings

	lines *position
}

// Problem is input that cannot be read.
type Problem struct {
	File string `json:"file"`
	// Line is zero for a problem with the whole file.
	Line    int    `json:"line,omitempty"`
	Message string `json:"message"`
}

func (p *Problem) Error() string {
	if p.Line == 0 {
		return p.File + ": " + p.Message
	}
	return fmt.Sprintf("%s:%d: %s", p.File, p.Line, p.Message)
}

// Reader collects objects. After a problem it goes on with the next document.
type Reader struct {
	Scheme *runtime.Scheme
	// Wants returns the version of a kind to decode it as, from the Scheme, or "" to skip it.
	Wants func(schema.GroupVersionKind) (version string)
	Stdin io.Reader

	Objects  []*Object
	Problems []Problem
	// Skipped lists the kinds of the objects that were not wanted, with their places.
	Skipped []Skipped
}

// Skipped is an object of a kind that was not wanted.
type Skipped struct {
	Kind            schema.GroupVersionKind
	Namespace, Name string
	File            string
	Line            int
}

// Read reads a file, standard input, or the YAML and JSON files in and under a folder.
func (r *Reader) Read(path string) {
	if path == Stdin {
		r.readStream("<stdin>", r.Stdin, true)
		return
	}
	if info, err := os.Stat(path); err != nil || !info.IsDir() {
		r.readFile(path, true)
		return
	}
	// The separator makes the walk follow a folder that is a link.
	_ = filepath.WalkDir(path+string(filepath.Separator), func(name string, entry fs.DirEntry, err error) error {
		switch {
		case err != nil:
			r.fail(name, err)
		case entry.IsDir() && strings.HasPrefix(entry.Name(), ".") && filepath.Clean(name) != filepath.Clean(path):
			return filepath.SkipDir
		case !entry.IsDir() && slices.Contains([]string{".yaml", ".yml", ".json"}, strings.ToLower(filepath.Ext(name))):
			r.readFile(name, false)
		}
		return nil
	})
}

func (r *Reader) fail(name string, err error) {
	if pathErr, ok := errors.AsType[*fs.PathError](err); ok {
		err = pathErr.Err
	}
	r.Problems = append(r.Problems, Problem{File: name, Message: err.Error()})
}

func (r *Reader) readFile(name string, named bool) {
	file, err := os.Open(name) //nolint:gosec // The user names it.
	if err != nil {
		r.fail(name, err)
		return
	}
	defer file.Close()
	r.readStream(name, file, named)
}

// readStream passes over documents that are no objects, such as a chart's values, unless the file was named.
func (r *Reader) readStream(name string, stream io.Reader, named bool) {
	text, err := io.ReadAll(io.LimitReader(transform.NewReader(stream, unicode.BOMOverride(transform.Nop)), MaxBytes+1))
	if err != nil {
		r.fail(name, err)
		return
	}
	if len(text) > MaxBytes {
		r.fail(name, fmt.Errorf("is larger than %d MiB; split it", MaxBytes>>20))
		return
	}
	f := &file{Reader: r, name: name, named: named}
	for document := range documents(text) {
		if document.err != nil {
			f.problem(document.err.line, "%s", document.err.message)
		} else {
			f.readObject(document.value, document.lines, schema.GroupVersionKind{})
		}
	}
}
