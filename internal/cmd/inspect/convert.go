package inspect

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"

	"github.com/spf13/cobra"
	corev1 "k8s.io/api/core/v1"
	netv1 "k8s.io/api/networking/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/signalbox-dev/signalbox/internal/cmd/convert"
	"github.com/signalbox-dev/signalbox/internal/routing"
	"github.com/signalbox-dev/signalbox/internal/suites/nginx"
	"github.com/signalbox-dev/signalbox/internal/suites/shared/class"
	"github.com/signalbox-dev/signalbox/internal/suites/shared/layout"
	"github.com/signalbox-dev/signalbox/pkg/kind"
	"github.com/signalbox-dev/signalbox/pkg/report"
	"github.com/signalbox-dev/signalbox/pkg/suite"
)

// ConvertCommand returns `signalbox convert`.
func ConvertCommand() *cobra.Command {
	var (
		from         source
		gatewayClass string
	)
	cmd := &cobra.Command{
		Use:   "convert [-f PATH...]",
		Short: "Print the Gateways, routes and policies that do what the Ingresses do",
		Long: `Print the Gateways, routes and policies that do what the Ingresses in manifests or a
cluster do, with ingress-nginx's ConfigMap and Kong's plugins. The Gateways share the
address of the Ingresses. It changes nothing.

Whatever is not kept is named on standard error, and in a comment. A rule whose guard
cannot be kept is printed without backends.

Exit status: 0 all is kept, 1 something differs, 2 unreadable input or no Ingress.`,
		Example: `  signalbox convert -f deploy/ --ingress-class=nginx > gateway.yaml
  signalbox convert --watch-namespace=shop | kubectl apply -f -    # the current cluster`,
		RunE: func(cmd *cobra.Command, args []string) error {
			installations, err := from.load(cmd, args)
			if err != nil {
				return err
			}
			result, err := convertAll(cmd, installations, gatewayClass)
			if err == nil && from.output == "json" {
				err = from.print(cmd.OutOrStdout(), result, nil)
			} else if err == nil {
				err = result.WriteYAML(cmd.OutOrStdout())
			}
			if err != nil {
				return unreadable(err)
			}
			return summarize(cmd.ErrOrStderr(), result)
		},
	}
	cmd.Flags().StringVar(&gatewayClass, "gateway-class", "", "The Gateways' class. The default is the installation's own.")
	from.bindFlags(cmd)
	return cmd
}

func convertAll(cmd *cobra.Command, installations []*loaded, gatewayClass string) (*convert.Result, error) {
	all := &convert.Result{Objects: []convert.Object{}}
	for i, w := range installations {
		if !w.fromFiles {
			w.addControllerConfigMaps(cmd.Context())
		}
		// What could not be read may hold a guard.
		if len(w.problems) > 0 {
			return nil, &w.problems[0]
		}
		input, notes, err := w.conversionInput(gatewayClass)
		if err != nil {
			return nil, err
		}
		if i > 0 {
			input.Suffix = "-" + strconv.Itoa(i+1)
		}
		result := convert.Convert(input)
		all.Objects = append(all.Objects, result.Objects...)
		all.Ingresses = append(all.Ingresses, result.Ingresses...)
		all.Notes = appendNew(all.Notes, slices.Concat(w.notes, notes, result.Notes))
	}
	leftOut := leftOutIngresses(installations, all)
	if len(all.Ingresses) == 0 {
		return nil, errors.New(strings.Join(append([]string{"there is no Ingress to convert."}, leftOut...), " "))
	}
	all.Notes = append(all.Notes, leftOut...)
	return all, nil
}

// leftOutIngresses also gives a verdict to those that the API server would refuse.
func leftOutIngresses(installations []*loaded, result *convert.Result) (notes []string) {
	others := 0
	for _, object := range checkAll(installations).Objects {
		isConverted := func(v convert.Verdict) bool { return v.Namespace == object.Namespace && v.Name == object.Name }
		if object.Kind != "Ingress" || strings.Contains(object.APIVersion, "knative") || slices.ContainsFunc(result.Ingresses, isConverted) {
			continue
		}
		at := slices.IndexFunc(object.Findings, func(f FindingReport) bool { return f.Severity == report.Refusal.String() })
		if object.Verdict == ignored || at < 0 {
			others++
			continue
		}
		why := "it is left out, since it is not valid: " + object.Findings[at].Field + ": " + object.Findings[at].Message
		result.Ingresses = append(result.Ingresses, convert.Verdict{Namespace: object.Namespace, Name: object.Name, Differences: []string{why}})
	}
	if others > 0 {
		notes = append(notes, fmt.Sprintf("Ingresses of other classes were left out (%d); --ingress-class and --watch-ingress-without-class add them.", others))
	}
	return notes
}

func (w *loaded) conversionInput(gatewayClass string) (input convert.Input, notes []string, err error) {
	_, table := w.Proxy()
	if table == nil {
		return input, nil, errors.New("only the built-in proxy serves Gateways; give --dataplane=builtin")
	}
	gateways, _ := suite.Provided[layout.Settings](w.Runtime())
	input = convert.Input{Table: table, ConfigMaps: w.configMaps, GatewayClass: cmp.Or(gatewayClass, gateways.Installation.Qualify(class.Own))}
	input.Settings, err = w.controllerConfigMap(table.Server())
	if err != nil {
		return input, nil, err
	}
	overrides := w.stored("configuration.konghq.com", "KongIngress")
	input.HasKongIngress = func(namespace, name string) bool {
		return slices.ContainsFunc(overrides, func(o kind.Object) bool { return o.GetNamespace() == namespace && o.GetName() == name })
	}

	configs, ofPolicies := map[report.ID]*routing.Config{}, w.policyFindings()
	for owner, config := range w.Configs() {
		configs[owner.ID] = config
	}
	var mayNotShare []string
	for _, object := range w.stored(netv1.GroupName, "Ingress") {
		ingress, isV1 := object.(*netv1.Ingress)
		id := report.ID{Group: netv1.GroupName, Kind: "Ingress", Namespace: object.GetNamespace(), Name: object.GetName()}
		if !isV1 || configs[id] == nil {
			continue
		}
		input.Ingresses = append(input.Ingresses, &convert.Ingress{Ingress: ingress, Config: configs[id], Findings: slices.Concat(w.forReport(w.Findings(id)), ofPolicies[id])})
		if !gateways.MayShare(id.Namespace) {
			mayNotShare = appendNew(mayNotShare, []string{id.Namespace})
		}
	}
	if len(mayNotShare) > 0 {
		slices.Sort(mayNotShare)
		notes = append(notes, "The Gateways share the address of the Ingresses, which needs --share-address-with="+strings.Join(mayNotShare, ",")+" (shareAddressWith in the chart).")
	}
	return input, notes, nil
}

// stored lists the objects of a kind, as the rows see them.
func (w *loaded) stored(group, name string) []kind.Object {
	for _, row := range w.Rows() {
		if row.Runs() && row.Kind.Group == group && row.Kind.Kind == name && row.Kind.Version == "v1" {
			return w.Runtime().Store.Objects(row.Kind)
		}
	}
	return nil
}

// controllerConfigMap is ingress-nginx's, or nil. It fails where the routes would be printed without that one's settings.
func (w *loaded) controllerConfigMap(server *routing.Server) (*corev1.ConfigMap, error) {
	for _, object := range w.objects {
		configMap, isConfigMap := object.Object.(*corev1.ConfigMap)
		if !isConfigMap || namesStreams(configMap) {
			continue
		}
		findings, _ := w.checkConfigMap(configMap)
		if at := slices.IndexFunc(findings, func(f report.Finding) bool { return f.Reason == reasonNotRead }); at >= 0 {
			return nil, fmt.Errorf("ConfigMap %s/%s: %s; %s, or leave it out of the input", configMap.Namespace, configMap.Name, findings[at].Message, findings[at].Remedy)
		}
	}
	settings, _ := suite.Provided[nginx.Settings](w.Runtime())
	if server.Source != nil {
		return &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Namespace: settings.ConfigMap.Namespace, Name: settings.ConfigMap.Name}, Data: server.Source}, nil
	}
	if _, err := w.configMaps.Get(settings.ConfigMap.Namespace, settings.ConfigMap.Name); settings.Named && err != nil {
		return nil, fmt.Errorf("--configmap: ConfigMap %s: %w, so its guards are unknown; add it to the input", settings.ConfigMap, err)
	}
	return nil, nil
}

func summarize(out io.Writer, result *convert.Result) error {
	var lines []string
	same := 0
	for _, verdict := range result.Ingresses {
		if len(verdict.Differences) == 0 {
			same++
		}
		for _, difference := range verdict.Differences {
			lines = append(lines, fmt.Sprintf("Ingress %s/%s: %s", verdict.Namespace, verdict.Name, difference))
		}
	}
	lines = append(lines, result.Notes...)
	lines = append(lines, fmt.Sprintf("Ingresses converted with no difference: %d of %d.", same, len(result.Ingresses)))
	for _, line := range lines {
		if _, err := fmt.Fprintln(out, printable(line)); err != nil {
			return unreadable(err)
		}
	}
	if same < len(result.Ingresses) {
		return exitError{code: exitFindings}
	}
	return nil
}
