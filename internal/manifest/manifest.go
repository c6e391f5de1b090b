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

	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/signalbox-dev/signalbox/pkg/kind"
	"github.com/signalbox-dev/signalbox/pkg/report"
)

// Limits on one object. A file or a list may hold any number.
const (
	MaxBytes  = 8 << 20
	MaxValues = 100_000
	MaxDepth  = 100
)

// maxProblems is where a file is given up.
const maxProblems = 1000

// Stdin is the path that stands for standard input.
const Stdin = "-"

// Object is one object of a kind that the Reader wants.
type Object struct {
	Object kind.Object
	Kind   schema.GroupVersionKind
	File   string
	// Findings are about the manifest itself, such as fields that its kind does not have.
	Findings report.Findings

	lines outline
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
	// OnSkipped, if set, sees each object that is not wanted. It must copy what it keeps of the fields.
	OnSkipped func(object Skipped, fields map[string]any)
	Stdin     io.Reader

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

// Read reads files, standard input, and the YAML and JSON files in and under folders. Finding no object at all is a problem.
func (r *Reader) Read(paths ...string) {
	for _, path := range paths {
		before := r.found()
		info, err := os.Stat(path)
		piped := path == Stdin || err == nil && !info.IsDir() && !info.Mode().IsRegular()
		switch {
		case path == Stdin:
			path = "<stdin>"
			r.readStream(path, r.Stdin, true)
		case err == nil && info.IsDir():
			r.readFolder(path, nil)
		default:
			r.readFile(path, true)
		}
		// A kubectl that fails prints nothing, or an empty list.
		if piped && r.found() == before {
			r.fail(path, errors.New("holds no Kubernetes object; check the command that wrote it"))
		}
	}
	if r.found() == 0 {
		r.fail(strings.Join(paths, ", "), errors.New("holds no Kubernetes object; name YAML or JSON manifests"))
	}
}

func (r *Reader) found() int { return len(r.Objects) + len(r.Skipped) + len(r.Problems) }

// readFolder follows links, except one to a folder that it is in.
func (r *Reader) readFolder(path string, parents []fs.FileInfo) {
	self, err := os.Stat(path)
	if err == nil && slices.ContainsFunc(parents, func(parent fs.FileInfo) bool { return os.SameFile(parent, self) }) {
		return
	}
	entries, err := os.ReadDir(path)
	if err != nil {
		r.fail(path, err)
	}
	for _, entry := range entries {
		name := filepath.Join(path, entry.Name())
		if info, err := os.Stat(name); err == nil && info.IsDir() {
			if !strings.HasPrefix(entry.Name(), ".") {
				r.readFolder(name, append(parents, self))
			}
		} else if slices.Contains([]string{".yaml", ".yml", ".json"}, strings.ToLower(filepath.Ext(name))) {
			r.readFile(name, false)
		}
	}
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
	f := &file{Reader: r, name: name, named: named}
	if err := f.readDocuments(stream); err != nil {
		r.fail(name, err)
	}
}
