package watch_test

import (
	"fmt"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	clientgoscheme "k8s.io/client-go/kubernetes/scheme"

	"github.com/signalbox-dev/signalbox/internal/runtime/store"
	"github.com/signalbox-dev/signalbox/internal/test/harness"
	"github.com/signalbox-dev/signalbox/internal/test/testrows"
	"github.com/signalbox-dev/signalbox/pkg/mirror"
	"github.com/signalbox-dev/signalbox/pkg/suite"
	"github.com/signalbox-dev/signalbox/pkg/watch"
)

// singleFetches counts the calls for one Secret.
type singleFetches struct {
	http.RoundTripper
	count *atomic.Int64
}

func (s singleFetches) RoundTrip(r *http.Request) (*http.Response, error) {
	if strings.Contains(r.URL.Path, "/secrets/") {
		s.count.Add(1)
	}
	return s.RoundTripper.RoundTrip(r)
}

func TestManyReferencedObjectsAreListedUnlessOthersAreLarge(t *testing.T) {
	const count = 400
	for name, large := range map[string]int{"small": 0, "large": 6} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			e := harness.New(t)
			unread := &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Name: "unread"}}
			e.Create(unread)
			for i := range large {
				e.Create(&corev1.Secret{ObjectMeta: metav1.ObjectMeta{Name: fmt.Sprint("large-", i)}, Data: map[string][]byte{"release": make([]byte, 900<<10)}})
			}
			var wanted []*corev1.Secret
			for i := range count {
				name := fmt.Sprint("wanted-", i)
				wanted = append(wanted, &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Name: name}, Data: map[string][]byte{"key": []byte(name)}})
				e.Create(wanted[i])
			}
			var fetches atomic.Int64
			config := e.Credentials(mayRead(e.Namespace, "secrets"))
			config.Wrap(func(next http.RoundTripper) http.RoundTripper { return singleFetches{next, &fetches} })
			rt, err := suite.New(suite.Options{Config: config, AddToScheme: clientgoscheme.AddToScheme, Namespaces: []string{e.Namespace}})
			require.NoError(t, err)
			row := testrows.Mirror(t, testrows.Secrets)
			row.Register = mirror.Mirror[corev1.Secret]{Kind: testrows.Secrets, Watch: watch.Options[corev1.Secret]{OnlyReferenced: true}}.Register
			testrows.Start(t, rt, []suite.Row{row}, nil)
			table := rt.Store.ObjectsOf(testrows.Secrets.View)
			awaitState(e, table, store.Synced)

			reading, tracker := &store.ReadContext{Store: rt.Store, Serving: true}, store.Tracker{Wake: func() {}}
			allCurrent := func() (last error) {
				reading.Track(&tracker, func() {
					for _, want := range wanted {
						if got, err := store.ReaderOf[corev1.Secret](table, reading).Get(e.Namespace, want.Name); err != nil {
							last = err
						} else if string(got.Data["key"]) != string(want.Data["key"]) || len(got.ManagedFields) > 0 {
							last = fmt.Errorf("%s is %v", want.Name, got)
						}
					}
				})
				return last
			}
			e.Await("every Secret", allCurrent)
			assert.Equal(t, large > 0, fetches.Load() >= count, "%d were fetched one by one", fetches.Load())
			assert.Nil(t, table.Peek(store.Key{Namespace: e.Namespace, Name: unread.Name}))
			e.Update(wanted[0], func() { wanted[0].Data["key"] = []byte("changed") })
			e.Await("the change", allCurrent)
		})
	}
}
