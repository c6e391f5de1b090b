package inspect

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/go-logr/logr"
	"github.com/spf13/cobra"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/duration"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"
	ctrllog "sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/signalbox-dev/signalbox/internal/cmd/manager"
	"github.com/signalbox-dev/signalbox/internal/manifest"
	"github.com/signalbox-dev/signalbox/pkg/report"
	"github.com/signalbox-dev/signalbox/pkg/suite"
	generated "github.com/signalbox-dev/signalbox/zz_generated"
)

// Status is the result of `signalbox status`, and its JSON output.
type Status struct {
	Workloads []*Workload `json:"workloads"`
	Report
	// Events are the installation's recent warnings that Objects does not explain. Their cause may since have been mended.
	Events []EventReport `json:"events"`
}

// EventReport is a Warning Event.
type EventReport struct {
	Object  string    `json:"object"`
	Reason  string    `json:"reason"`
	Message string    `json:"message"`
	Time    time.Time `json:"time"`
}

// StatusCommand returns `signalbox status`.
func StatusCommand() *cobra.Command {
	var (
		from       source
		kubeconfig string
	)
	cmd := &cobra.Command{
		Use:   "status",
		Short: "List what a running installation serves and refuses, and why",
		Long: `Find the installation in the cluster, and show its replicas, leader and address. Then check the
cluster's objects under its flags, and add the warnings that only its pods can know. It writes nothing.

Exit status: 0 all is served, 1 findings or a workload at fault, 2 no installation or an unreadable cluster.`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			if err := from.checkOutput(); err != nil {
				return err
			}
			shown := startProgress(cmd.ErrOrStderr(), isTerminal(cmd.ErrOrStderr()))
			result, err := readStatus(cmd.Context(), kubeconfig, from.namespace, shown)
			shown.stop()
			if err == nil {
				err = from.print(cmd.OutOrStdout(), result, result.print)
			}
			if err != nil {
				return unreadable(err)
			}
			if len(result.Problems) == 0 && slices.ContainsFunc(result.Workloads, func(w *Workload) bool { return len(w.Faults) > 0 }) {
				return exitError{code: exitFindings}
			}
			return result.exit()
		},
	}
	cmd.Flags().StringVar(&kubeconfig, "kubeconfig", "", "Path of a kubeconfig. Without it: $KUBECONFIG, then ~/.kube/config.")
	cmd.Flags().StringVarP(&from.namespace, "namespace", "n", "", "Namespace of the installation. Without it, every one is searched.")
	from.bindOutput(cmd)
	return cmd
}

// connect returns a client with the caller's own permissions, and silences the libraries.
func connect(kubeconfig string) (*rest.Config, client.Client, error) {
	ctrllog.SetLogger(logr.Discard())
	config, err := manager.LoadKubeconfig(kubeconfig)
	if err != nil {
		return nil, nil, err
	}
	config.WarningHandler = rest.NoWarnings{}
	if err := contact(config); err != nil {
		return nil, nil, fmt.Errorf("cannot reach the cluster: %w", err)
	}
	api, err := client.New(config, client.Options{})
	return config, api, err
}

func readStatus(ctx context.Context, kubeconfig, namespace string, shown *progress) (*Status, error) {
	shown.begin("Looking for the installation")
	config, api, err := connect(kubeconfig)
	if err != nil {
		return nil, err
	}
	ctx, cancel := context.WithTimeout(ctx, loadTimeout)
	defer cancel()
	result := &Status{Report: Report{Objects: []ObjectReport{}, Problems: []manifest.Problem{}}, Events: []EventReport{}}
	result.Workloads, err = findWorkloads(ctx, api, namespace)
	if err != nil {
		return nil, err
	}
	for _, workload := range result.Workloads {
		if err := workload.readFlags(ctx, api); err != nil {
			return nil, err
		}
		workload.readState(ctx, api)
	}
	if err := result.translate(ctx, config, api, shown); err != nil {
		return nil, err
	}
	shown.begin("Reading Events")
	result.addEvents(ctx, api)
	return result, nil
}

func (w *Workload) routes() bool {
	rows, _ := suite.Select(generated.Suites, w.Suites, nil) // A suite that this version lacks has no rows here.
	return slices.ContainsFunc(rows, func(row suite.Row) bool { return row.Shape == suite.Route })
}

// translate runs the translation of the workload that routes, if there is one.
func (s *Status) translate(ctx context.Context, config *rest.Config, api client.Reader, shown *progress) error {
	var router *Workload
	for _, workload := range s.Workloads {
		if workload.routes() && router != nil {
			workload.caveat("the objects are checked under the flags of %s, and not its own", router.Name)
		} else if workload.routes() {
			router = workload
		}
	}
	if router == nil {
		return nil
	}
	w := &loaded{plan: router.plan(), progress: shown}
	if err := w.loadCluster(ctx, config, api); err != nil {
		return err
	}
	s.Report = *w.check()
	return nil
}

func (s *Status) addEvents(ctx context.Context, api client.Reader) {
	findings := map[string][]FindingReport{}
	for _, object := range s.Objects {
		findings[report.ID{Kind: object.Kind, Namespace: object.Namespace, Name: object.Name}.String()] = object.Findings
	}
	source := s.Workloads[0].installation().Qualify(manager.Name)
	var namespaces []string
	for _, workload := range s.Workloads {
		watched, _ := workload.flags.GetStringSlice("watch-namespace") // It is of that type.
		if len(watched) == 0 {
			namespaces = []string{corev1.NamespaceAll}
			break
		}
		namespaces = append(namespaces, watched...)
	}
	for _, namespace := range slices.Compact(slices.Sorted(slices.Values(namespaces))) {
		var list corev1.EventList
		if err := api.List(ctx, &list, client.InNamespace(namespace), client.MatchingFields{"source": source, "type": corev1.EventTypeWarning}); err != nil {
			s.Problems = append(s.Problems, manifest.Problem{File: clusterName, Message: "cannot read the installation's Events: " + err.Error()})
		}
		for i := range list.Items {
			event, about := &list.Items[i], &list.Items[i].InvolvedObject
			object := report.ID{Kind: about.Kind, Namespace: about.Namespace, Name: about.Name}.String()
			if !slices.ContainsFunc(findings[object], func(f FindingReport) bool { return f.Reason == event.Reason }) {
				s.Events = append(s.Events, EventReport{object, event.Reason, event.Message, event.LastTimestamp.Time})
			}
		}
	}
	slices.SortFunc(s.Events, func(a, b EventReport) int { return cmp.Or(a.Time.Compare(b.Time), strings.Compare(a.Object, b.Object)) })
}

func (s *Status) print(p *printer) {
	for _, w := range s.Workloads {
		colour := green
		if len(w.Faults) > 0 {
			colour = red
		} else if w.Ready < w.Wanted {
			colour = yellow
		}
		p.linef("%s  %s  %s", p.style(bold, w.Kind+" "+w.Namespace+"/"+w.Name), p.style(colour, fmt.Sprintf("%d/%d ready", w.Ready, w.Wanted)), p.style(faint, w.Image))
		for _, line := range []struct{ label, style, text string }{
			{"suites ", faint, strings.Join(w.Suites, ", ")}, {"leader ", faint, w.Leader}, {"address", faint, strings.Join(w.Addresses, ", ")},
			{"fault  ", red, strings.Join(w.Faults, "; ")}, {"note   ", yellow, strings.Join(w.Caveats, "; ")},
		} {
			if line.text != "" {
				p.linef("  %s %s", p.style(line.style, line.label), line.text)
			}
		}
	}
	if len(s.Events) > 0 {
		p.linef("")
		p.linef("%s", p.style(bold, "Other recent warnings, whose cause may since have been mended"))
	}
	for _, event := range s.Events {
		p.linef("  %s %s %s", event.Object, p.style(yellow, event.Reason), p.style(faint, duration.HumanDuration(time.Since(event.Time))+" ago"))
		p.linef("          %s", event.Message)
	}
	p.linef("")
	s.printObjects(p)
}
