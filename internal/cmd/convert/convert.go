// Package convert writes the Gateway API objects that do what Ingresses do.
//
// It works from what the manager has made of the Ingresses, so it prints only the rules that are served. Annotations
// become standard or typed fields where those mean exactly the same, and otherwise stay, in a policy's field nginx.
package convert

import (
	"cmp"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	netv1 "k8s.io/api/networking/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/signalbox-dev/signalbox/internal/dataplane/proxy"
	"github.com/signalbox-dev/signalbox/internal/routing"
	"github.com/signalbox-dev/signalbox/internal/routing/routetable"
	"github.com/signalbox-dev/signalbox/internal/suites/nginx/configmap"
	"github.com/signalbox-dev/signalbox/internal/suites/shared/layout"
	"github.com/signalbox-dev/signalbox/pkg/report"
)

// Input is one installation's Ingresses, with what its manager has made of them.
type Input struct {
	Ingresses []*Ingress
	Table     *proxy.Table
	// Settings is ingress-nginx's ConfigMap, or nil. ConfigMaps finds those that it and the annotations name.
	Settings   *corev1.ConfigMap
	ConfigMaps configmap.Getter
	// HasKongIngress reports whether there is a KongIngress of this name.
	HasKongIngress func(namespace, name string) bool
	GatewayClass   string
	// Suffix keeps the names of several installations' Gateways apart.
	Suffix string
}

// Ingress is one that is served.
type Ingress struct {
	*netv1.Ingress
	Config *routing.Config
	// Findings have no Refusal for a Service or Secret that is merely not among the input.
	Findings []report.Finding

	differences []string
	// withheld is why its rules are printed without backends, or empty.
	withheld string
}

func (i *Ingress) String() string { return "Ingress " + i.Namespace + "/" + i.Name }

func (i *Ingress) differs(format string, args ...any) {
	if text := fmt.Sprintf(format, args...); !slices.Contains(i.differences, text) {
		i.differences = append(i.differences, text)
	}
}

// Result is the conversion.
type Result struct {
	// Objects are in the order in which to apply them.
	Objects   []Object  `json:"objects"`
	Ingresses []Verdict `json:"ingresses"`
	// Notes are what is left to do.
	Notes []string `json:"notes,omitempty"`
}

// Object is one to apply, with the lines of the comment above it.
type Object struct {
	Value    metav1.Object `json:"object"`
	Comments []string      `json:"comments,omitempty"`
}

// Verdict names what an Ingress's conversion does not keep.
type Verdict struct {
	Namespace   string   `json:"namespace"`
	Name        string   `json:"name"`
	Differences []string `json:"differences,omitempty"`
}

type routeEntry = routetable.RouteEntry[*proxy.Program]

type conversion struct {
	Input
	settings *settings
	hosts    map[string]*host
	// served has the entry of each rule that holds its claim.
	served map[ruleKey]*routeEntry
	// names are those that have been given.
	names    map[report.ID]bool
	gateways []*gateway
	routes   []*route
	notes    []string
}

type ruleKey struct {
	namespace, name, host, field string
}

// Convert changes nothing in its input but the Ingresses' order.
func Convert(in Input) *Result {
	slices.SortFunc(in.Ingresses, func(a, b *Ingress) int { return layout.CompareAge(a, b) })
	c := &conversion{Input: in, hosts: map[string]*host{}, served: map[ruleKey]*routeEntry{}, names: map[report.ID]bool{}}
	c.settings = c.readSettings()
	c.readTable()
	for _, ingress := range c.Ingresses {
		ingress.withheld = whyWithheld(ingress)
		// The first of its routes has the Ingress's name, so no other may take that.
		c.names[report.ID{Kind: layout.HTTPRoute, Namespace: ingress.Namespace, Name: ingress.Name}] = true
	}
	for _, ingress := range c.Ingresses {
		c.convertIngress(ingress)
	}
	c.checkHosts()
	return c.result()
}

// uniqueName adds a number to a name that is taken.
func (c *conversion) uniqueName(kind, namespace, wanted string) string {
	const room = 240
	id := report.ID{Kind: kind, Namespace: namespace, Name: wanted}
	for number := 2; c.names[id]; number++ {
		id.Name = fmt.Sprintf("%s-%d", trimName(wanted, room), number)
	}
	c.names[id] = true
	return id.Name
}

// result goes namespace by namespace, and puts what an object relies on before it.
func (c *conversion) result() *Result {
	result := &Result{Objects: []Object{}, Ingresses: []Verdict{}}
	for _, g := range c.gateways {
		result.Objects = append(result.Objects, c.gatewayObjects(g)...)
	}
	for _, r := range c.routes {
		result.Objects = append(result.Objects, r.objects()...)
	}
	slices.SortStableFunc(result.Objects, func(a, b Object) int { return cmp.Compare(a.Value.GetNamespace(), b.Value.GetNamespace()) })
	for _, ingress := range c.Ingresses {
		result.Ingresses = append(result.Ingresses, Verdict{Namespace: ingress.Namespace, Name: ingress.Name, Differences: ingress.differences})
	}
	result.Notes = c.notes
	return result
}
