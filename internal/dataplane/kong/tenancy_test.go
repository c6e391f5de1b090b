package kong_test

import (
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/signalbox-dev/signalbox/internal/routing"
	"github.com/signalbox-dev/signalbox/internal/routing/routetable"
	"github.com/signalbox-dev/signalbox/internal/tenancy"
	"github.com/signalbox-dev/signalbox/internal/test/certs"
	"github.com/signalbox-dev/signalbox/pkg/report"
)

type tenants struct{ *rig }

func newTenants(t *testing.T, trusted ...string) tenants {
	r := offline(t)
	r.model = routetable.NewModel(r.table, r.plane, routetable.Options{Trusted: tenancy.Trusted(trusted), HostHold: time.Hour})
	r.plane.Attach(r.model, r.do)
	return tenants{r}
}

func (r tenants) put(namespace, name string, config *routing.Config) {
	r.do(func() {
		r.model.Put(&report.Object{ID: report.ID{Kind: "Test", Namespace: namespace, Name: name}}, config)
	})
}

func (r tenants) guard(namespace string, plugins ...routing.Plugin) {
	r.put(namespace, "app", &routing.Config{Routes: []routing.Route{guarded(route(namespace+".test", "/", "app"), plugins...)}})
}

// admitted lists each consumer's keys, and the namespaces whose routes answer it with 401.
func (r tenants) admitted() (list []string) {
	r.config()
	text, err := r.plane.Document()
	require.NoError(r.t, err)
	var document struct {
		Consumers []struct {
			Username string
			Keys     []struct{ Key string } `json:"keyauth_credentials"`
		}
		Plugins []struct {
			Name, Route, Consumer string
			Config                struct {
				Status int
				Deny   []string
			}
		}
	}
	require.NoError(r.t, json.Unmarshal(text, &document))
	for _, c := range document.Consumers {
		line := fmt.Sprint(c.Username, " ", c.Keys)
		for _, p := range document.Plugins {
			if p.Consumer == c.Username && p.Name == "ip-restriction" && p.Config.Status == 401 && len(p.Config.Deny) == 2 {
				line += " not " + strings.Split(p.Route, ".")[0]
			}
		}
		list = append(list, line)
	}
	return list
}

func TestAConsumerOpensNoRouteOfAnotherNamespace(t *testing.T) {
	r := newTenants(t, "ops")
	r.put("t1", "ada", consumer("ada", "a"))
	r.put("t2", "eve", consumer("eve", "e"))
	r.put("ops", "root", consumer("root", "r"))
	r.guard("t1", plugin("key", "key-auth", "{}"))
	r.guard("t2", plugin("cors", "cors", "{}"))
	assert.Equal(t, []string{"root [{r}]", "ada [{a}]"}, r.admitted(), "t2 has no route that eve could open")

	r.guard("t2", plugin("key", "key-auth", "{}"))
	confined := []string{"root [{r}]", "ada [{a}] not t2", "eve [{e}] not t1"}
	assert.Equal(t, confined, r.admitted())

	r.guard("t1")
	r.guard("t2")
	r.put("", "global", &routing.Config{GlobalPlugin: new(plugin("key", "key-auth", "{}"))})
	assert.Equal(t, confined, r.admitted())

	own := plugin("own", "ip-restriction", `{"allow":["0.0.0.0/0"]}`)
	r.guard("t1", own)
	r.put("t2", "eve", consumer("eve", "e", own))
	assert.Equal(t, confined, r.admitted(), "a paired plugin does not replace the refusal")
}

func TestNamesThatCollideAcrossNamespacesDoNotFailTheDocument(t *testing.T) {
	r := newTenants(t, "z-ops")
	r.put("a", "root", consumer("root", "mine"))
	r.put("a", "eve", consumer("eve", "r"))
	r.put("z-ops", "root", consumer("root", "r"))
	assert.Equal(t, []string{"root [{r}]", "eve []"}, r.admitted())
}

func TestNoWiderRouteTakesARequestOfAnotherNamespacesHost(t *testing.T) {
	compared := 0
	for seed := range uint64(600) {
		random, r := rand.New(rand.NewPCG(seed, 2)), newTenants(t, "ops")
		r.do(func() { r.model.KeepHosts(func(routetable.HostRecord) {}) })
		hasConditions := seed%3 == 0
		// Where a copy cannot be exact, Kong answers 404 for more than the table does.
		mayCloseMore := hasConditions
		for i := range 2 + random.IntN(6) {
			namespace := pick(random, "one", "two", "ops")
			one := randomRoute(t, random, fmt.Sprint(namespace, "-", i), false)
			one.Closed = ""
			mayCloseMore = mayCloseMore || one.Match.Path.Type == routing.PathRegex || namespace == "ops" && strings.HasPrefix(one.Host, "*")
			if hasConditions && !one.Fallback {
				one.Match.Methods = pick(random, nil, []string{http.MethodGet})
				one.Match.SNIs = pick(random, nil, nil, []string{"a.test"})
			}
			r.put(namespace, fmt.Sprint(i), &routing.Config{Routes: []routing.Route{one}})
		}
		// Its hosts are held, with no routes.
		r.do(func() { r.model.Remove(report.ID{Kind: "Test", Namespace: "one", Name: "0"}) })
		config := r.config()
		for _, host := range []string{"a.test", "b.test", "c.test", "x.a.test"} {
			owner := r.model.OwnerOf(host)
			for _, path := range []string{"/", "/a", "/a/", "/a/b", "/ab", "/a/b/c/d", "/b"} {
				got := serviceAt(config, host, path)
				for _, foreign := range []string{"one", "two"} {
					if owner != "" && owner != foreign {
						require.NotContains(t, got, foreign+"-", "seed %d: %s%s belongs to %s", seed, host, path, owner)
					}
				}
				entry := r.table.Route(&routing.Request{Host: host, Path: path, Method: http.MethodGet})
				if !mayCloseMore && entry != nil && host != "x.a.test" {
					compared++
					require.Equal(t, "shop."+entry.Spec.Backends[0].Service.Name+".80", got, "seed %d: %s%s", seed, host, path)
				}
			}
		}
	}
	assert.Greater(t, compared, 1000)
}

func TestAnotherNamespacesWildcardCertificateIsNotOffered(t *testing.T) {
	r, ca := newTenants(t), certs.NewCA("ca")
	certificate := func(host, name string) *routing.Config {
		issued := ca.Issue(name)
		return &routing.Config{Certificates: []routing.Certificate{{Host: host, KeyPair: &routing.KeyPair{Digest: name, CertPEM: issued.CertPEM, KeyPEM: issued.KeyPEM}}}}
	}
	r.guard("t1")
	r.put("t2", "wide", certificate("*.test", "*.test"))
	r.put("", "default", certificate("", "default"))
	config := r.config()
	assert.Equal(t, config.Named("snis", "*")["certificate"], config.Named("snis", "t1.test")["certificate"])
}
