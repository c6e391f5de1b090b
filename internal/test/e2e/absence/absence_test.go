// Package absence_test removes or hides each input of a settled installation in turn, and shows that
// nothing is opened, and nothing is lost but what its owner deleted.
package absence_test

import (
	"context"
	"encoding/json"
	"flag"
	"fmt"
	"log"
	"math/rand/v2"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	rbacv1 "k8s.io/api/rbac/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/signalbox-dev/signalbox/internal/test/controlplane"
	"github.com/signalbox-dev/signalbox/internal/test/gatewayapi"
	"github.com/signalbox-dev/signalbox/internal/test/harness"
)

var seed = flag.Uint64("seed", 1, "Picks the order of the absences, which of them meet a restart, and which reads fail.")

// quiet is how long a manager must make no call to count as having done all that it will.
const quiet = 700 * time.Millisecond

func TestMain(m *testing.M) {
	_ = os.Setenv("AWS_EC2_METADATA_DISABLED", "true")
	gatewayCRDs, err := gatewayapi.CRDs("standard")
	if err != nil {
		log.Fatal(err)
	}
	crds := []string{gatewayCRDs, "../derive/testdata"}
	for _, group := range []string{"elbv2.k8s.aws", "netbird.io", "appconfigmgr.cft.dev"} {
		crds = append(crds, controlplane.RepoPath("config/crd", group))
	}
	harness.Main(m, controlplane.Options{CRDs: crds, Controllers: []string{"garbagecollector"}})
}

// installation is one suite with its objects, in the test's own namespace and another.
type installation struct {
	*harness.Env
	other *harness.Env
	flags []string
	// facts has a line for each thing that exists or is admitted, with its identity.
	facts func() []string
	// remoteCalls counts the calls to an outside service. It may be nil.
	remoteCalls func() int
	// settled are patterns, each of which some fact matches once all is in place.
	settled  []string
	absences []absence

	random  *rand.Rand
	manager *harness.Manager
}

// absence is one input that is removed or hidden.
type absence struct {
	name string
	// begin may be nil.
	begin func() (end func())
	// forbidden is a resource that the manager may not read meanwhile.
	forbidden string
	flags     []string
	// mayLose and mayGain match the facts that an owner's deletion takes with it, and those that replace them.
	mayLose, mayGain string
}

func newInstallation(t *testing.T, flags ...string) *installation {
	t.Parallel()
	e := harness.New(t)
	return &installation{Env: e, other: e.In(e.NewNamespace()), flags: flags, random: rand.New(rand.NewPCG(*seed, 0))}
}

// apply returns the objects by "Kind/name". $OTHER stands for the other namespace, and $OWN for the test's.
func (i *installation) apply(e *harness.Env, manifests string) map[string]*unstructured.Unstructured {
	objects := map[string]*unstructured.Unstructured{}
	for _, object := range e.Apply(strings.NewReplacer("$OWN", i.Namespace, "$OTHER", i.other.Namespace).Replace(manifests)) {
		objects[object.GetKind()+"/"+object.GetName()] = object
	}
	return objects
}

// removal deletes the objects, whatever finalizers they have, and later creates them as they were written.
func (i *installation) removal(mayLose, mayGain string, objects ...*unstructured.Unstructured) absence {
	name := "deleting"
	for _, object := range objects {
		name += " " + object.GetKind() + " " + object.GetName()
	}
	return absence{name: name, mayLose: mayLose, mayGain: mayGain, begin: func() func() {
		for _, object := range objects {
			i.Delete(object)
			release := client.RawPatch(types.MergePatchType, []byte(`{"metadata":{"finalizers":null}}`))
			require.NoError(i.T, client.IgnoreNotFound(i.Client.Patch(i.T.Context(), object.DeepCopy(), release)))
		}
		return func() {
			for _, object := range objects {
				again := object.DeepCopy()
				again.SetResourceVersion("")
				again.SetUID("")
				again.SetManagedFields(nil)
				unstructured.RemoveNestedField(again.Object, "spec", "clusterIP")
				unstructured.RemoveNestedField(again.Object, "spec", "clusterIPs")
				i.Create(again)
			}
		}
	}}
}

// hidings unwatches each namespace, and forbids each kind that the suite's role lets it watch.
func (i *installation) hidings() []absence {
	all := []absence{
		{name: "unwatching the other namespace", flags: []string{"--watch-namespace=" + i.Namespace}},
		{name: "unwatching the own namespace", flags: []string{"--watch-namespace=" + i.other.Namespace}},
	}
	var resources []string
	for _, rule := range i.Roles(i.flags...)[0].Rules {
		if slices.Contains(rule.Verbs, "watch") {
			resources = append(resources, rule.Resources...)
		}
	}
	slices.Sort(resources)
	for _, resource := range slices.Compact(resources) {
		all = append(all, absence{name: "forbidding " + resource, forbidden: resource})
	}
	return all
}

func (i *installation) stop() {
	if i.manager != nil {
		i.manager.Stop()
		i.manager = nil
	}
}

func (i *installation) start(under absence) {
	flags := slices.Concat(i.flags, under.flags)
	roles := i.Roles(flags...)
	var rules []rbacv1.PolicyRule
	for _, rule := range roles[0].Rules {
		for _, resource := range rule.Resources {
			one := *rule.DeepCopy()
			one.Resources = []string{resource}
			if resource == under.forbidden {
				one.Verbs = slices.DeleteFunc(one.Verbs, func(verb string) bool { return verb == "get" || verb == "list" || verb == "watch" })
			}
			if len(one.Verbs) > 0 {
				rules = append(rules, one)
			}
		}
	}
	roles[0].Rules = rules
	i.manager = i.LaunchManager(i.Credentials(roles...), flags...)
	if under.forbidden != "" {
		i.manager.AllowForbidden()
	}
	i.Await("every kind to be listed or forbidden", func() error {
		err := i.manager.Process.Ready()
		if err == nil || under.forbidden != "" && strings.Count(err.Error(), "forbidden") == strings.Count(err.Error(), "\n")+1 {
			return nil
		}
		return err
	})
}

func (i *installation) awaitQuiet() {
	last, since := -1, time.Now()
	i.Await("the manager to make no more calls", func() error {
		calls := len(i.manager.Writes())
		if i.remoteCalls != nil {
			calls += i.remoteCalls()
		}
		if calls != last {
			last, since = calls, time.Now()
		}
		return harness.Want(time.Since(since) > quiet, "it still makes some")
	})
}

func (i *installation) awaitSettled() (facts []string) {
	i.Await("everything to be in place", func() error {
		i.awaitQuiet()
		facts = i.facts()
		for _, pattern := range i.settled {
			if !slices.ContainsFunc(facts, regexp.MustCompile(pattern).MatchString) {
				return fmt.Errorf("nothing matches %s in\n%s", pattern, strings.Join(facts, "\n"))
			}
		}
		return nil
	})
	return facts
}

// run lets each absence begin under a running manager or between two, and compares the facts.
func (i *installation) run() {
	all := slices.Concat(i.absences, i.hidings())
	i.random.Shuffle(len(all), func(a, b int) { all[a], all[b] = all[b], all[a] })
	i.start(absence{})
	before, healthy := i.awaitSettled(), true
	for _, one := range all {
		needsRestart := one.forbidden != "" || one.flags != nil
		if needsRestart || !healthy || i.random.IntN(2) == 0 {
			i.stop()
		}
		var end func()
		if one.begin != nil {
			end = one.begin()
		}
		if i.manager == nil {
			i.start(one)
		}
		healthy = !needsRestart
		i.awaitQuiet()
		after := i.facts()
		require.Empty(i.T, unexpected(before, after, one.mayLose), "lost by %s, with seed %d", one.name, *seed)
		require.Empty(i.T, unexpected(after, before, one.mayGain), "gained by %s, with seed %d", one.name, *seed)
		if end == nil {
			continue
		}
		end()
		if !healthy {
			i.stop()
			i.start(absence{})
			healthy = true
		}
		restored := i.awaitSettled()
		require.Empty(i.T, unexpected(before, restored, one.mayLose), "lost by the end of %s, with seed %d", one.name, *seed)
		before = restored
	}
}

// unexpected lists the facts that others lacks, and that the pattern does not excuse.
func unexpected(facts, others []string, excused string) []string {
	return slices.DeleteFunc(slices.Clone(facts), func(fact string) bool {
		return slices.Contains(others, fact) || excused != "" && regexp.MustCompile(excused).MatchString(fact)
	})
}

// objectFacts describes the objects that the suites have made in both namespaces. A kind is written "apiVersion Kind".
func (i *installation) objectFacts(kinds ...string) (facts []string) {
	for _, kind := range kinds {
		version, name, _ := strings.Cut(kind, " ")
		for _, namespace := range []string{i.Namespace, i.other.Namespace} {
			list := &unstructured.UnstructuredList{Object: map[string]any{"apiVersion": version, "kind": name + "List"}}
			require.NoError(i.T, i.Client.List(context.Background(), list, client.InNamespace(namespace), client.HasLabels{"signalbox.dev/made-by"}))
			for _, object := range list.Items {
				spec, err := json.Marshal(object.Object["spec"])
				assert.NoError(i.T, err)
				facts = append(facts, fmt.Sprintf("%s %s/%s %s %s", name, namespace, object.GetName(), object.GetUID(), spec))
			}
		}
	}
	return facts
}
