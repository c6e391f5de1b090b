// Package inspect is `signalbox check`, `explain` and `status`. They fill the
// manager's own store, from files or a cluster, and report what it makes of them.
package inspect

import (
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"

	"github.com/go-logr/logr"
	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/client-go/rest"
	ctrllog "sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/signalbox-dev/signalbox/internal/cmd/manager"
	"github.com/signalbox-dev/signalbox/internal/manifest"
	"github.com/signalbox-dev/signalbox/internal/tenancy"
	"github.com/signalbox-dev/signalbox/pkg/report"
)

// Exit statuses beside 0.
const (
	exitFindings   = 1
	exitUnreadable = 2
)

// exitError ends the process with a status. Its cause is nil when the output has said it all.
type exitError struct {
	cause error
	code  int
}

func (e exitError) ExitCode() int { return e.code }

func (e exitError) Error() string {
	if e.cause == nil {
		return ""
	}
	return e.cause.Error()
}

func unreadable(cause error) error { return exitError{cause, exitUnreadable} }

// source is the flags that say where objects come from and how to print the result.
type source struct {
	paths     []string
	namespace string
	output    string
	// html offers that format too.
	html    bool
	manager manager.OfflineFlags
	// given are the manager's flags on the command line.
	given settings
}

func (s *source) bindFlags(cmd *cobra.Command, shown ...string) {
	fs := cmd.Flags()
	fs.StringArrayVarP(&s.paths, "filename", "f", nil, "File or folder of manifests, or - for standard input. Without it, the cluster.")
	fs.StringVarP(&s.namespace, "namespace", "n", corev1.NamespaceDefault, "With -f, the namespace of the manifests that name none. Without it, that of the installation, to check no other.")
	s.manager = manager.NewOfflineFlags()
	managerFlags := pflag.NewFlagSet("", pflag.ContinueOnError)
	s.manager.AddTo(managerFlags, append(shown, "kubeconfig", "installation", "ingress-class", "controller-class", "watch-ingress-without-class", "watch-namespace", "trusted-namespaces", "host-owners", "share-address-with", "shared-secrets", "configmap", "enable-ssl-passthrough")...)
	managerFlags.VisitAll(func(flag *pflag.Flag) {
		flag.Value = recordedValue{Value: flag.Value, name: flag.Name, list: &s.given}
		fs.AddFlag(flag)
	})
	s.bindOutput(cmd)
}

func (s *source) formats() string {
	if s.html {
		return "text, json or html"
	}
	return "text or json"
}

func (s *source) checkOutput() error {
	if s.output != "text" && s.output != "json" && (s.output != "html" || !s.html) {
		return unreadable(fmt.Errorf("-o %q is unknown; use %s", s.output, s.formats()))
	}
	return nil
}

func (s *source) bindOutput(cmd *cobra.Command) {
	cmd.Flags().StringVarP(&s.output, "output", "o", "text", s.formats()+".")
	cmd.SetFlagErrorFunc(func(cmd *cobra.Command, err error) error {
		return unreadable(fmt.Errorf("%w; see %s --help", err, cmd.CommandPath()))
	})
}

// subject names what load has read.
func (s *source) subject(morePaths []string) string {
	paths := slices.Concat(s.paths, morePaths)
	if len(paths) == 0 {
		return "the cluster " + s.manager.ClusterName()
	}
	if i := slices.Index(paths, "-"); i >= 0 {
		paths[i] = "standard input"
	}
	return strings.Join(paths, ", ")
}

// loaded is the objects, and what one installation's manager made of them.
type loaded struct {
	*manager.Offline
	plan  plan
	flags *pflag.FlagSet
	// installations are all that are checked in this run, and controllers all of ingress-nginx's in the input.
	installations []*loaded
	controllers   []*nginxController
	configMaps    configMapGetter
	policies      []*policy
	notes         []string

	fromFiles bool
	// objects are in the order of the input. One that was read twice stands where it was read last.
	objects  []*manifest.Object
	byID     map[report.ID]*manifest.Object
	problems []manifest.Problem
	skipped  []manifest.Skipped
	trusted  tenancy.Trusted
	progress *progress
}

func idOf(object *manifest.Object) report.ID {
	id := report.ID{Group: object.Kind.Group, Kind: object.Kind.Kind, Namespace: object.Object.GetNamespace(), Name: object.Object.GetName()}
	if id.Group == "extensions" { // The same objects, under their first name.
		id.Group = "networking.k8s.io"
	}
	return id
}

// load takes morePaths beside the flags', as a shell makes of -f *.yaml.
func (s *source) load(cmd *cobra.Command, morePaths []string) (installations []*loaded, err error) {
	if err := s.checkOutput(); err != nil {
		return nil, err
	}
	if len(s.paths) == 0 && len(morePaths) > 0 {
		return nil, unreadable(errors.New("put -f before the paths of manifests"))
	}
	// The line would run into what is being typed.
	typed := slices.Contains(s.paths, "-") && isTerminal(os.Stdin)
	shown := startProgress(cmd.ErrOrStderr(), isTerminal(cmd.ErrOrStderr()) && !typed)
	defer shown.stop()
	if len(s.paths) > 0 {
		installations, err = s.readFiles(slices.Concat(s.paths, morePaths), cmd.InOrStdin(), shown)
	} else {
		ctrllog.SetLogger(logr.Discard())
		chosen := ""
		if cmd.Flags().Changed("namespace") {
			chosen = s.namespace
		}
		installations, err = s.readCluster(cmd.Context(), chosen, shown)
	}
	if err != nil {
		return nil, unreadable(err)
	}
	for _, w := range installations {
		w.installations = installations
	}
	return installations, nil
}

// open builds the plan's manager. cluster is nil for files.
func (w *loaded) open(cluster *rest.Config) error {
	options, flags, err := w.plan.settings.parse()
	if err == nil {
		w.Offline, err = options.Open(cluster)
	}
	if err != nil && w.plan.name != "" {
		return fmt.Errorf("%s: %w", w.plan.name, err)
	}
	w.flags = flags
	if trusted, ok := flags.Lookup("trusted-namespaces").Value.(*tenancy.Trusted); ok {
		w.trusted = *trusted
	}
	return err
}

// place says where a field of an object was written, or "" for an object from the cluster.
func (w *loaded) place(id report.ID, field string) string {
	if object := w.byID[id]; object != nil && object.File != "" {
		return fmt.Sprintf("%s:%d", object.File, object.Line(field))
	}
	return ""
}
