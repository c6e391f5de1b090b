package nginx

import (
	"maps"
	"slices"

	"github.com/signalbox-dev/signalbox/internal/routing"
	"github.com/signalbox-dev/signalbox/internal/routing/filterspec"
	"github.com/signalbox-dev/signalbox/pkg/read"
	"github.com/signalbox-dev/signalbox/pkg/report"
)

// serverKey is all that a compiled server depends on, so that the Ingresses of a host share one.
type serverKey struct {
	cluster *cluster
	// text and namespace are those of the host's snippet, if it has one.
	text, namespace string
	variables       string
}

// compiledServer is the block around a host's locations. Nothing changes it.
type compiledServer struct {
	block   *block
	filters []routing.Filter
	// These are the faults of the host's snippet, and of the ConfigMap's.
	snippetFault, clusterFault error
}

// serverBlock also returns the filters that come before a location's. The caller must not change the block.
func (t *translation) serverBlock(server *serverSnippet) (*block, []routing.Filter) {
	if server == nil && len(t.cluster.serverSnippet) == 0 {
		return &t.cluster.http, slices.Clip(t.cluster.blocked)
	}
	key := serverKey{cluster: t.cluster}
	if server != nil {
		key.text, key.namespace = server.text, server.of.Namespace
	}
	key.variables = t.variablesIn(key.text) + t.variablesIn(t.cluster.data[serverSnippetName])
	// The translation itself must not be kept alive by what is shared.
	names := settings{namespace: t.namespace, ingress: t.ingress, declared: t.declared, ownScheme: t.ownScheme}
	// As a function, since comparing two results would look into expressions that requests are using.
	compiled := read.Shared(t.in.Certs.Memo, key, t.in, func(key serverKey, in Inputs) func() *compiledServer {
		compiled := compileServer(key, &names, in)
		return func() *compiledServer { return compiled }
	})()
	if compiled.clusterFault != nil {
		t.blameCluster(serverSnippetName)(compiled.clusterFault)
	}
	if compiled.snippetFault != nil {
		t.blameServer(server, compiled.snippetFault)
	}
	return compiled.block, compiled.filters
}

func compileServer(key serverKey, names *settings, in Inputs) *compiledServer {
	compiled := &compiledServer{block: key.cluster.http.inner()}
	compiled.block.settings = names
	own, clusters := parseSnippet(key.text).directives, key.cluster.serverSnippet
	beside := slices.Concat(own, clusters)
	compile(compiled.block, inServer,
		source{compiler{key.namespace, in.Services, beside}, own, func(err error) { compiled.snippetFault = err }},
		source{compiler{services: in.Services, beside: beside}, clusters, func(err error) { compiled.clusterFault = err }})
	compiled.filters = slices.Concat(key.cluster.blocked, compiled.block.serverFilters())
	return compiled
}

func (t *translation) blameServer(server *serverSnippet, err error) {
	if server.of.ID == t.Owner().ID {
		t.rejectSnippet(serverSnippetName, err)
		return
	}
	t.Close(report.Refusef(ReasonUnsupportedSnippet, "spec.rules", "the server-snippet of %s cannot be carried out, so %s", server.of.ID, routesClosed).Fix("correct that one"))
}

// distinctServers lists the snippets of the Ingress's hosts, each once.
func (t *translation) distinctServers() []*serverSnippet {
	byOwner := func(a, b *serverSnippet) int { return a.of.Compare(b.of.ID) }
	return slices.Compact(slices.SortedFunc(maps.Values(t.servers), byOwner))
}

func (b *block) serverFilters() (filters []routing.Filter) {
	if b.scripted() {
		script := b.script(nil)
		script.OfServer = true
		filters = append(filters, script, &filterspec.Rematch{})
	}
	if len(b.locations) > 0 {
		filters = append(filters, &filterspec.Locations{Blocks: b.locations})
	}
	return filters
}
