package gateway

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	gatewayv1 "sigs.k8s.io/gateway-api/apis/v1"

	"github.com/signalbox-dev/signalbox/internal/routing/routetable"
	"github.com/signalbox-dev/signalbox/pkg/mirror"
	"github.com/signalbox-dev/signalbox/pkg/report"
)

func TestInvalidRulesInStatus(t *testing.T) {
	bad := unsupported("spec.rules[0].filters[0]", "unknown")
	for name, test := range map[string]struct {
		invalid           []*fault
		later             []report.Finding
		accepted, partial bool
	}{
		"none":                  {[]*fault{nil, nil}, nil, true, false},
		"one":                   {[]*fault{bad, nil}, nil, true, true},
		"all":                   {[]*fault{bad, bad}, nil, false, false},
		"one by the data plane": {[]*fault{nil, nil}, []report.Finding{report.Refusef("Unsupported", "spec.rules[1].matches[0]", "no")}, true, true},
		"all by a plugin":       {[]*fault{nil, nil}, []report.Finding{report.Refusef("InvalidPlugin", report.AnnotationField(pluginsAnnotation), "no")}, false, false},
		"a lost match":          {[]*fault{nil}, []report.Finding{report.Refusef(routetable.ReasonRouteConflict, "spec.rules[0].matches[0]", "taken")}, true, false},
	} {
		route := &Route{parents: make([]parentResult, 1), invalid: test.invalid}
		status, _ := statusOfRoute[gatewayv1.HTTPRouteStatus](1, mirror.Outcome[*Route]{Result: route, Served: true, Findings: test.later})
		conditions := status.Parents[0].Conditions
		partial := meta.FindStatusCondition(conditions, partiallyInvalid)
		assert.Equal(t, test.accepted, meta.IsStatusConditionPresentAndEqual(conditions, accepted, metav1.ConditionTrue), name)
		assert.Equal(t, test.partial, partial != nil && strings.HasPrefix(partial.Message, "Dropped Rule spec.rules["), name)
	}
}
