package grants_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	gatewayv1beta1 "sigs.k8s.io/gateway-api/apis/v1beta1"

	"github.com/signalbox-dev/signalbox/internal/runtime/store"
	"github.com/signalbox-dev/signalbox/internal/suites/shared/grants"
	"github.com/signalbox-dev/signalbox/pkg/kind"
	"github.com/signalbox-dev/signalbox/pkg/read"
	"github.com/signalbox-dev/signalbox/pkg/report"
)

func TestEveryFieldOfAGrantMustMatch(t *testing.T) {
	objects := store.New()
	table := store.TableOf(objects, kind.New[gatewayv1beta1.ReferenceGrant](kind.Info{Kind: "ReferenceGrant", Namespaced: true}))
	table.Expect([]string{""}, false)
	table.Put(&gatewayv1beta1.ReferenceGrant{ObjectMeta: metav1.ObjectMeta{Namespace: "db", Name: "grant"}, Spec: gatewayv1beta1.ReferenceGrantSpec{
		From: []gatewayv1beta1.ReferenceGrantFrom{{Group: "g", Kind: "Route", Namespace: "web"}},
		To:   []gatewayv1beta1.ReferenceGrantTo{{Kind: "Service", Name: new(gatewayv1beta1.ObjectName("main"))}, {Kind: "Secret"}},
	}})
	reads := &store.ReadContext{Store: objects}
	allow := func(change func(from, to *report.ID)) (allowed bool, err error) {
		from, to := report.ID{Group: "g", Kind: "Route", Namespace: "web"}, report.ID{Kind: "Service", Namespace: "db", Name: "main"}
		change(&from, &to)
		reads.Track(&store.Tracker{Wake: func() {}}, func() {
			allowed, err = grants.Allow(store.ReaderOf[gatewayv1beta1.ReferenceGrant](table.Objects, reads), from, to)
		})
		return allowed, err
	}

	table.SetState("", store.Forbidden)
	allowed, err := allow(func(_, _ *report.ID) {})
	require.ErrorIs(t, err, read.ErrUnavailable)
	assert.False(t, allowed)

	table.SetState("", store.Synced)
	for name, test := range map[string]struct {
		change func(from, to *report.ID)
		want   bool
	}{
		"as granted":       {func(_, _ *report.ID) {}, true},
		"any name":         {func(_, to *report.ID) { to.Kind, to.Name = "Secret", "other" }, true},
		"own namespace":    {func(_, to *report.ID) { to.Namespace = "web" }, true},
		"source group":     {func(from, _ *report.ID) { from.Group = "other" }, false},
		"source kind":      {func(from, _ *report.ID) { from.Kind = "Other" }, false},
		"source namespace": {func(from, _ *report.ID) { from.Namespace = "other" }, false},
		"target group":     {func(_, to *report.ID) { to.Group = "other" }, false},
		"target kind":      {func(_, to *report.ID) { to.Kind = "Other" }, false},
		"target name":      {func(_, to *report.ID) { to.Name = "other" }, false},
		"target namespace": {func(_, to *report.ID) { to.Namespace = "other" }, false},
		"no namespace":     {func(_, to *report.ID) { to.Namespace = "" }, false},
	} {
		allowed, err := allow(test.change)
		require.NoError(t, err)
		assert.Equal(t, test.want, allowed, name)
	}
}
