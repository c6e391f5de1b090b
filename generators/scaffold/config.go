package scaffold

import (
	"errors"
	"fmt"
	"go/token"
	"go/types"
	"regexp"
	"slices"
	"strings"

	"github.com/gobuffalo/flect"
	"golang.org/x/mod/module"
	"k8s.io/apimachinery/pkg/util/validation"
)

// Config describes the new module. Every field but Revision is required.
type Config struct {
	// Dir is the module's root, which must be new or empty.
	Dir    string
	Module string
	// Group, Version and Kind are those of its first API type.
	Group, Version, Kind string
	// Signalbox is a git URL, or the root of a checkout. The module is not published, so go.mod points at a checkout.
	Signalbox string
	// Revision is the branch, tag or commit to take from a URL. Empty is its default branch.
	Revision string
}

var (
	kindPattern    = regexp.MustCompile(`^[A-Z][A-Za-z0-9]{0,29}$`)
	versionPattern = regexp.MustCompile(`^v[1-9][0-9]*((alpha|beta)[1-9][0-9]*)?$`)
	groupPattern   = regexp.MustCompile(`^[a-z].*\.`)
	// urlPattern takes scheme://... and git's user@host:path.
	urlPattern      = regexp.MustCompile(`^([a-z+]+://|[^/@:]+@[^/:]+:)`)
	passwordPattern = regexp.MustCompile(`://[^/@]*:[^/@]*@`)
)

func (c Config) check() error {
	var errs []error
	if err := module.CheckImportPath(c.Module); err != nil || c.Module == signalboxModule {
		errs = append(errs, fmt.Errorf("-module: %q cannot be the module's path; write it like example.com/widgets", c.Module))
	}
	if len(validation.IsDNS1123Subdomain(c.Group)) > 0 || !groupPattern.MatchString(c.Group) {
		errs = append(errs, fmt.Errorf("-group: %q cannot be an API group; write a lower-case domain that starts with a letter, like shop.example.com", c.Group))
	}
	if !versionPattern.MatchString(c.Version) {
		errs = append(errs, fmt.Errorf("-version: %q cannot be an API version; write it like v1 or v1alpha1", c.Version))
	}
	if !kindPattern.MatchString(c.Kind) {
		errs = append(errs, fmt.Errorf("-kind: %q cannot name a kind; write up to 30 letters and digits that start with a capital, like Widget", c.Kind))
	}
	if c.FromGit() && strings.ContainsAny(c.Signalbox, " \t\r\n'$#\\") {
		errs = append(errs, errors.New("-signalbox: the URL cannot stand in a Makefile; percent-encode its spaces and punctuation"))
	}
	if c.FromGit() && passwordPattern.MatchString(c.Signalbox) {
		errs = append(errs, errors.New("-signalbox: the URL holds a password, which would be written to the Makefile; use a git credential helper"))
	}
	if c.Revision != "" && (!c.FromGit() || strings.HasPrefix(c.Revision, "-")) {
		errs = append(errs, errors.New("-revision: name a branch, tag or commit, and give -signalbox a git URL"))
	}
	return errors.Join(errs...)
}

// FromGit reports whether Signalbox is cloned from a URL.
func (c Config) FromGit() bool { return urlPattern.MatchString(c.Signalbox) }

// Checkout is the folder, within the module, into which it is cloned.
func (Config) Checkout() string { return ".signalbox" }

// Name names the operator, its suite and its program.
func (c Config) Name() string { return flect.Pluralize(strings.ToLower(c.Kind)) }

// Package is the name of the function's package.
func (c Config) Package() string { return packageName(strings.ToLower(c.Kind)) }

// APIPath is the folder of the API type.
func (c Config) APIPath() string {
	first, _, _ := strings.Cut(c.Group, ".")
	return "pkg/apis/" + packageName(strings.ReplaceAll(first, "-", "")) + "/" + c.Version
}

// packageName avoids the words that Go or the templates already use.
func packageName(word string) string {
	if token.IsKeyword(word) || types.Universe.Lookup(word) != nil || slices.Contains([]string{"main", "init", "internal", "vendor", "testdata", "table", "kinds"}, word) {
		return word + "ctl"
	}
	return word
}
