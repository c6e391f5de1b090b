package routetable

import (
	"fmt"
	"strings"
	"testing"

	"github.com/signalbox-dev/signalbox/internal/routing"

	"github.com/stretchr/testify/require"
)

// BenchmarkManyExpressions matches the longest request line among 5,000 expressions that share no start.
func BenchmarkManyExpressions(b *testing.B) {
	var host hostRoutes[struct{}]
	for i := range 5000 {
		path, err := routing.NginxRegex(fmt.Sprintf("/.*/svc%d/(.*)", i))
		require.NoError(b, err)
		host.add(&RouteEntry[struct{}]{Entry: Entry[routing.Route, struct{}]{Spec: &routing.Route{Match: routing.Match{Path: path}, Policy: &routing.Policy{}}}})
	}
	request := &routing.Request{Path: strings.Repeat("/svc", 2000)}
	for b.Loop() {
		require.Nil(b, host.best(request, false))
	}
}
