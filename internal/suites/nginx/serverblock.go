package nginx

import (
	"maps"
	"slices"

	"github.com/signalbox-dev/signalbox/internal/routing"
	"github.com/signalbox-dev/signalbox/internal/suites/nginx/annotation"
	"github.com/signalbox-dev/signalbox/internal/suites/nginx/block"
	"github.com/signalbox-dev/signalbox/internal/suites/nginx/configmap"
	"github.com/signalbox-dev/signalbox/internal/suites/nginx/reason"
	"github.com/signalbox-dev/signalbox/internal/suites/nginx/snippet"
	"github.com/signalbox-dev/signalbox/internal/suites/nginx/variable"
	"github.com/signalbox-dev/signalbox/pkg/read"
	"github.com/signalbox-dev/signalbox/pkg/report"
)

// serverKey is all that a compiled server depends on, so that the Ingresses of a host share one.
type serverKey struct {
	cluster *configmap.Config
	// text and namespace are those of the host's snippet, if it has one.
	text, namespace string
	variables       string
}

// compiledServer is the block around a host's locations. Nothing changes it.
type compiledServer struct {
	block   *block.Block
	filters []routing.Filter
	// These are the faults of the host's snippet, and of the ConfigMap's.
	snippetFault, clusterFault error
}

// serverBlock also returns the filters that come before a location's. The caller must not change the block.
func (t *translation) serverBlock(server *serverSnippet) (*block.Block, []routing.Filter) {
	if server == nil && len(t.cluster.ServerSnippet) == 0 {
		return &t.cluster.HTTP, slices.Clip(t.cluster.Blocked)
	}
	key := serverKey{cluster: t.cluster}
	if server != nil {
		key.text = server.text
		key.namespace = server.of.Namespace
	}
	key.variables = t.Variables.MeaningsIn(key.text) + t.Variables.MeaningsIn(t.cluster.Data[annotation.ServerSnippet])
	// The translation itself must not be kept alive by what is shared.
	names := t.Variables
	// As a function, since comparing two results would look into expressions that requests are using.
	compiled := read.Shared(t.in.Certs.Memo, key, t.in, func(key serverKey, in Inputs) func() *compiledServer {
		compiled := compileServer(key, &names, in)
		return func() *compiledServer { return compiled }
	})()
	if compiled.clusterFault != nil {
		t.clusterRejecter(annotation.ServerSnippet)(compiled.clusterFault)
	}
	if compiled.snippetFault != nil {
		t.rejectServerSnippet(server, compiled.snippetFault)
	}
	return compiled.block, compiled.filters
}

func compileServer(key serverKey, names *variable.Scope, in Inputs) *compiledServer {
	compiled := &compiledServer{block: key.cluster.HTTP.Inner()}
	compiled.block.Variables = names
	own := snippet.Parse(key.text).Directives
	clusters := key.cluster.ServerSnippet
	beside := slices.Concat(own, clusters)
	ofHost := snippet.Source{
		Compiler:   snippet.Compiler{Namespace: key.namespace, Services: in.Services, Beside: beside},
		Directives: own,
		OnFault:    func(err error) { compiled.snippetFault = err },
	}
	ofCluster := snippet.Source{
		Compiler:   snippet.Compiler{Services: in.Services, Beside: beside},
		Directives: clusters,
		OnFault:    func(err error) { compiled.clusterFault = err },
	}
	snippet.Compile(compiled.block, snippet.InServer, ofHost, ofCluster)
	compiled.filters = slices.Concat(key.cluster.Blocked, compiled.block.ServerFilters())
	return compiled
}

func (t *translation) rejectServerSnippet(server *serverSnippet, err error) {
	if server.of.ID == t.Owner().ID {
		t.rejectSnippet(annotation.ServerSnippet, err)
		return
	}
	t.Close(report.Refusef(reason.UnsupportedSnippet, "spec.rules", "the server-snippet of %s cannot be carried out, so %s", server.of.ID, reason.RoutesClosed).Fix("correct that one"))
}

// distinctServers lists the snippets of the Ingress's hosts, each once.
func (t *translation) distinctServers() []*serverSnippet {
	byOwner := func(a, b *serverSnippet) int { return a.of.Compare(b.of.ID) }
	return slices.Compact(slices.SortedFunc(maps.Values(t.servers), byOwner))
}
