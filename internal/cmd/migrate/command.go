// Package migrate is `signalbox migrate`: it reads how ingress-nginx is installed, and prints the same for Signalbox.
package migrate

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	netv1 "k8s.io/api/networking/v1"

	"github.com/signalbox-dev/signalbox/internal/cmd/ingressnginx"
	"github.com/signalbox-dev/signalbox/internal/cmd/inspect"
	names "github.com/signalbox-dev/signalbox/internal/suites/shared/installation"
)

type options struct {
	paths, helmValues     []string
	kubeconfig, namespace string
	controller            string
	output, outputDir     string
}

// Command returns `signalbox migrate`.
func Command() *cobra.Command {
	var o options
	cmd := &cobra.Command{
		Use:   "migrate [-f PATH...] [--helm-values FILE]",
		Short: "Print the settings that match an installation of ingress-nginx",
		Long: `Read ingress-nginx's workload, Services and ConfigMaps, or its Helm values, and print the matching
settings for running Signalbox beside it. Comments name all that is not carried over, with what to do.
Each controller gets an installation of its own. It changes nothing in the cluster.`,
		Example: `  signalbox migrate > values.yaml    # the current cluster
  signalbox migrate --output-dir values/    # a file for each controller
  signalbox migrate --helm-values ingress-nginx.yaml -f deploy/
  signalbox migrate -o flags`,
		RunE: func(cmd *cobra.Command, morePaths []string) error {
			if len(morePaths) > 0 && len(o.paths) == 0 {
				return errors.New("put -f before the paths of manifests")
			}
			o.paths = append(o.paths, morePaths...)
			return o.run(cmd.Context(), cmd.OutOrStdout())
		},
	}
	fs := cmd.Flags()
	fs.StringArrayVarP(&o.paths, "filename", "f", nil, "File or folder of manifests. Without it or --helm-values, the cluster.")
	fs.StringArrayVar(&o.helmValues, "helm-values", nil, "All the values of one release of ingress-nginx's chart, in place of its objects. Give it once for each release.")
	fs.StringVarP(&o.namespace, "namespace", "n", "ingress-nginx", "ingress-nginx's namespace, where its files name none.")
	fs.StringVar(&o.controller, "controller", "", "The Deployment or DaemonSet, as namespace/name, to leave out any others.")
	fs.StringVar(&o.kubeconfig, "kubeconfig", "", "Path of a kubeconfig.")
	fs.StringVarP(&o.output, "output", "o", "values", "values for the Helm chart, or flags for the manager.")
	fs.StringVar(&o.outputDir, "output-dir", "", "Folder that gets a file for each controller, in place of standard output.")
	return cmd
}

func (o *options) run(ctx context.Context, out io.Writer) error {
	if o.output != "values" && o.output != "flags" {
		return fmt.Errorf("-o %q is unknown; use values or flags", o.output)
	}
	if slices.Contains(o.paths, "-") {
		return errors.New("the manifests are read twice, so they cannot come from standard input; save them to a file")
	}
	objects, err := o.read(ctx)
	if err != nil {
		return err
	}
	found, err := o.installations(objects)
	if err != nil {
		return err
	}
	var (
		results []*settings
		taken   []string
	)
	for i, from := range found {
		to := convert(from, slices.Concat(found[:i], found[i+1:]), objects)
		if len(found) > 1 {
			to.Values.Installation = installationName(to.classes, taken)
			taken = append(taken, to.Values.Installation)
		}
		if o.controller != "" && o.controller != from.namespace+"/"+from.name {
			continue
		}
		if len(objectsOf[*netv1.Ingress](objects)) == 0 {
			to.notef("No Ingress was read, so the namespaces to trust and the Secrets to share are unknown. Add them with -f, or run signalbox check.")
		} else if err := o.check(ctx, to); err != nil {
			return err
		}
		results = append(results, to)
	}
	if len(results) == 0 {
		return errors.New("no Deployment or DaemonSet runs /nginx-ingress-controller; check --controller, or give the chart's values with --helm-values")
	}
	return o.write(out, results)
}

func (o *options) installations(objects *objects) (found []*installation, err error) {
	if len(o.helmValues) == 0 {
		return objects.installations()
	}
	for _, path := range o.helmValues {
		from, err := readHelmValues(path, o.namespace)
		if err != nil {
			return nil, err
		}
		// Layered files would each lack the other's guards.
		for _, earlier := range found {
			if earlier.classes[0] == from.classes[0] {
				return nil, fmt.Errorf("%s and %s both have the class %s; if they are one release's, give the output of helm get values -o yaml", earlier.source, path, from.classes[0])
			}
		}
		found = append(found, from)
	}
	return found, nil
}

// installationName is the first class's, with a number if that is taken.
func installationName(classes, taken []string) string {
	stem := strings.ReplaceAll(cmp.Or(cmp.Or(classes...), "nginx"), ".", "-")
	stem = strings.TrimRight(stem[:min(len(stem), names.MaxLength-len("-99"))], "-")
	name := stem
	for i := 2; slices.Contains(taken, name); i++ {
		name = fmt.Sprint(stem, "-", i)
	}
	return name
}

// severalReleases is a first document that the chart's schema refuses. Helm would otherwise merge the rest, or drop them.
const severalReleases = `# Each of the documents below is for a release of its own. Split them, or use --output-dir.
splitThisFileByRelease: true
`

func (o *options) write(out io.Writer, results []*settings) error {
	var texts []string
	for _, to := range results {
		text, extension, err := o.render(to)
		if err != nil {
			return err
		}
		if o.outputDir != "" {
			path := filepath.Join(o.outputDir, cmp.Or(to.Values.Installation, "signalbox")+extension)
			if err := errors.Join(os.MkdirAll(o.outputDir, 0o750), writeNewFile(path, text)); err != nil {
				return fmt.Errorf("--output-dir: %w", err)
			}
			text = "Wrote " + path + ", from " + to.source + "\n"
		}
		texts = append(texts, text)
	}
	separator := ""
	if o.outputDir == "" && len(texts) > 1 {
		separator = "---\n"
		if o.output == "values" {
			texts = slices.Insert(texts, 0, severalReleases)
		}
	}
	_, err := io.WriteString(out, strings.Join(texts, separator))
	return err
}

func (o *options) render(to *settings) (text, extension string, err error) {
	if o.output == "flags" {
		return to.asFlags(), ".txt", nil
	}
	text, err = to.asValues()
	return text, ".yaml", err
}

// writeNewFile refuses a file that exists, which may have been edited since.
func writeNewFile(path, text string) error {
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600) //nolint:gosec // The user names it.
	if err != nil {
		return err
	}
	_, err = file.WriteString(text)
	return errors.Join(err, file.Close())
}

// check runs `signalbox check` with the new settings. Empty flags are given too, so that none comes from a running installation.
func (o *options) check(ctx context.Context, to *settings) error {
	flags := to.namedFlags()
	flags["side-by-side-class"] = strings.Join(to.classes, ",")
	if len(o.paths) > 0 && !to.foundConfigMap {
		flags[ingressnginx.ConfigMapFlag] = ""
	}
	args := append(slices.Clone(to.Values.ExtraArgs), "--output=json", "--kubeconfig="+o.kubeconfig)
	for flag, value := range flags {
		args = append(args, "--"+flag+"="+value)
	}
	for _, path := range o.paths {
		args = append(args, "--filename="+path)
	}
	if len(o.paths) > 0 {
		args = append(args, "--namespace="+o.namespace)
	}
	var output bytes.Buffer
	check := inspect.CheckCommand()
	check.SilenceErrors, check.SilenceUsage = true, true
	check.SetArgs(args)
	check.SetOut(&output)
	// It also fails for findings, which are what is wanted here.
	var report inspect.Report
	if err := check.ExecuteContext(ctx); json.Unmarshal(output.Bytes(), &report) != nil {
		return fmt.Errorf("cannot check the Ingresses: %w", err)
	}
	to.Values.TrustedNamespaces = report.TrustedNamespaces
	for _, problem := range report.Problems {
		to.notef("%s: %s", problem.File, problem.Message)
	}
	for _, object := range report.Objects {
		for _, finding := range object.Findings {
			if object.Kind == "Ingress" && finding.Severity != "note" && !inspect.NeedsTrust(finding.Reason) {
				to.notef("Ingress %s/%s: %s", object.Namespace, object.Name, strings.TrimPrefix(finding.Field+": "+finding.Message, ": "))
			}
		}
	}
	return nil
}
