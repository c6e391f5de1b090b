package ingress

import (
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	rbacv1 "k8s.io/api/rbac/v1"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/signalbox-dev/signalbox/internal/test/controlplane"
	generated "github.com/signalbox-dev/signalbox/zz_generated"
)

// grants returns "verb group/resource" for all that the roles in the folders allow.
func grants(t *testing.T, folders ...string) []string {
	t.Helper()
	objects, err := controlplane.Read(folders...)
	require.NoError(t, err)
	var all []string
	for _, object := range objects {
		if !strings.HasSuffix(object.GetKind(), "Role") {
			continue
		}
		var role rbacv1.ClusterRole
		require.NoError(t, runtime.DefaultUnstructuredConverter.FromUnstructured(object.Object, &role))
		assert.Nil(t, role.AggregationRule)
		for _, rule := range role.Rules {
			all = append(all, rule.NonResourceURLs...)
			for _, group := range rule.APIGroups {
				for _, resource := range rule.Resources {
					for _, verb := range rule.Verbs {
						all = append(all, verb+" "+group+"/"+resource)
					}
				}
			}
		}
	}
	slices.Sort(all)
	return slices.Compact(all)
}

func TestEveryGrantIsExplainedByARow(t *testing.T) {
	explained := map[string][]string{}
	for _, suite := range generated.Suites {
		for _, row := range suite.Rows {
			for _, grant := range row.Grants {
				for _, verb := range grant.Verbs {
					explained[suite.Name] = append(explained[suite.Name], verb+" "+grant.Group+"/"+grant.Resource)
				}
			}
		}
	}
	require.Contains(t, explained, "ingress")

	entries, err := os.ReadDir(controlplane.RepoPath("config/rbac"))
	require.NoError(t, err)
	for _, entry := range entries {
		if !entry.IsDir() {
			continue
		}
		folder, want := controlplane.RepoPath("config/rbac", entry.Name()), slices.Compact(slices.Sorted(slices.Values(explained[entry.Name()])))
		assert.Equal(t, want, grants(t, folder), folder)
		for _, form := range []string{"/namespaced", "/cluster-scope"} {
			if _, err := os.Stat(folder + form); err == nil {
				assert.Subset(t, want, grants(t, folder+form), folder+form)
			}
		}
	}
}

func TestIngressRoleWritesOnlyStatusAndEvents(t *testing.T) {
	for _, grant := range grants(t, controlplane.RepoPath("config/rbac/ingress")) {
		assert.Regexp(t, `^(get|list|watch) [^*]+$|^(create|update|patch) .*/(status|events)$`, grant)
	}
}
