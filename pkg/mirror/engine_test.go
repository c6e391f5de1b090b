package mirror_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/signalbox-dev/signalbox/internal/runtime/store"
	"github.com/signalbox-dev/signalbox/pkg/kind"
	"github.com/signalbox-dev/signalbox/pkg/mirror"
	"github.com/signalbox-dev/signalbox/pkg/read"
	"github.com/signalbox-dev/signalbox/pkg/report"
	"github.com/signalbox-dev/signalbox/pkg/suite"
)

var (
	configMaps = kind.New[corev1.ConfigMap](kind.Info{Version: "v1", Kind: "ConfigMap"})
	secrets    = kind.New[corev1.Secret](kind.Info{Version: "v1", Kind: "Secret"})
)

// rig serves, for each ConfigMap, the value in the Secret that it names.
type rig struct {
	rt     *suite.Runtime
	engine *mirror.Engine
	served map[string]string
	// runs lists the translations and shared computations since the last settle.
	runs []string
}

func (r *rig) Put(owner *report.Object, output string)  { r.served[owner.Name] = output }
func (r *rig) Remove(id report.ID)                      { delete(r.served, id.Name) }
func (*rig) Commit() []report.ID                        { return nil }
func (*rig) Outcome(report.ID) (bool, []report.Finding) { return true, nil }

type inputs struct {
	secrets read.Reader[corev1.Secret]
	memo    read.Memo
}

func newRig(t *testing.T) *rig {
	rt, err := suite.New(suite.Options{AddToScheme: corev1.AddToScheme})
	require.NoError(t, err)
	r := &rig{rt: rt, served: map[string]string{}}
	r.engine = mirror.NewEngine[string](rt, r)
	fill := func(s *suite.Injector) inputs { return inputs{suite.Reader(s, secrets), s.Memo} }
	require.NoError(t, rt.Setup([]suite.Row{
		{Identity: "secrets", Register: mirror.Mirror[corev1.Secret]{Kind: secrets}.Register},
		{Identity: "maps", Register: (&mirror.Route[corev1.ConfigMap, string]{
			Kind:      configMaps,
			Class:     suite.Bind(func(m *corev1.ConfigMap, _ inputs) bool { return m.Data["secret"] != "" }, fill),
			Translate: suite.Bind(r.translate, fill),
		}).Register},
	}))
	return r
}

func (r *rig) translate(m *corev1.ConfigMap, in inputs) string {
	r.runs = append(r.runs, m.Name)
	return read.Shared(in.memo, m.Data["secret"], in, func(name string, in inputs) string {
		r.runs = append(r.runs, "read "+name)
		secret, err := in.secrets.Get("", name)
		if err != nil {
			return err.Error()
		}
		if secret.StringData["value"] == "poison" {
			panic("a bug")
		}
		return secret.StringData["value"]
	})
}

func configMap(name, secret string) *corev1.ConfigMap {
	return &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Name: name}, Data: map[string]string{"secret": secret}}
}

func secret(name, value string) *corev1.Secret {
	return &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Name: name}, StringData: map[string]string{"value": value}}
}

func (r *rig) change(objects ...kind.Object) (runs []string) {
	r.runs = nil
	for _, object := range objects {
		r.rt.Watches.Offer(object)
	}
	r.engine.Settle()
	return r.runs
}

func TestOnlyWhatReadAChangeRunsAgain(t *testing.T) {
	r := newRig(t)
	assert.Empty(t, r.change(configMap("a", "one"), configMap("b", "one"), configMap("c", "two"), secret("one", "1")), "nothing runs before the first lists")
	require.Error(t, r.rt.Ready())
	r.rt.Watches.FinishOffers()
	assert.ElementsMatch(t, []string{"a", "b", "c", "read one", "read two"}, r.change())
	require.NoError(t, r.rt.Ready())

	assert.ElementsMatch(t, []string{"read two", "c"}, r.change(secret("two", "2")))
	assert.Equal(t, []string{"read one"}, r.change(secret("one", "1")), "an unchanged shared result stops there")
	assert.Empty(t, r.change(secret("three", "3")))
	assert.Equal(t, map[string]string{"a": "1", "b": "1", "c": "2"}, r.served)

	r.change(configMap("c", ""))
	assert.NotContains(t, r.served, "c", "it left the class")
	assert.Empty(t, r.change(secret("two", "changed")), "a result that nobody reads is dropped")
}

func TestAPanicHurtsOnlyItsObjects(t *testing.T) {
	r := newRig(t)
	r.rt.Watches.FinishOffers()
	r.change(configMap("a", "one"), configMap("b", "two"), secret("one", "1"), secret("two", "2"))
	r.change(secret("one", "poison"))
	assert.Equal(t, map[string]string{"b": "2"}, r.served)
	r.change(secret("one", "cured"))
	assert.Equal(t, map[string]string{"a": "cured", "b": "2"}, r.served)
}

func TestReadinessAndResultsWaitForFetches(t *testing.T) {
	r := newRig(t)
	table := r.rt.Store.ObjectsOf(secrets.View)
	table.FetchOnDemand(func(store.Key) {})
	table.PutVersion(store.Key{Name: "one"}, "1")
	table.PutVersion(store.Key{Name: "two"}, "1")
	r.change(configMap("a", "one"))
	r.rt.Watches.FinishOffers()
	r.change()
	require.Error(t, r.rt.Ready())
	assert.Empty(t, r.served)

	table.Fetched(store.Key{Name: "one"}, secret("one", "1"), nil)
	r.change()
	require.NoError(t, r.rt.Ready())

	r.change(configMap("a", "two"))
	assert.Equal(t, "1", r.served["a"], "the last result stays while the fetch runs")
	require.NoError(t, r.rt.Ready())
	table.Fetched(store.Key{Name: "two"}, secret("two", "2"), nil)
	r.change()
	assert.Equal(t, "2", r.served["a"])
}
