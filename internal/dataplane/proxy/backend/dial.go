package backend

import (
	"errors"
	"net"
	"time"

	"github.com/signalbox-dev/signalbox/internal/dataplane/proxy/backend/balance"
	"github.com/signalbox-dev/signalbox/internal/dataplane/proxy/exchange"
	"github.com/signalbox-dev/signalbox/internal/routing"
)

var errNoEndpoints = errors.New("the stream has no endpoint")

// Dial connects a stream to one of the backend's endpoints, trying others while dials fail.
func (b *Backend) Dial(x *exchange.Exchange, network string, timeouts *routing.Timeouts) (conn net.Conn, member *balance.Member, err error) {
	pool := b.pool()
	members, choice, peer := pool.Healthy(), b.choose(x), b.peer(timeouts, true)
	var tried []*balance.Member
	err = errNoEndpoints
	for len(tried) < min(len(members), defaultTries) && x.Context.Err() == nil {
		member = balance.Pick(members, choice, tried)
		x.Endpoint, x.Pod = member.Address, member.Pod
		x.Tries++
		began := time.Now()
		if peer.TLS != nil && network == "tcp" {
			conn, err = b.client.opts.Dialer.DialTLS(x.Context, member.Address, peer.Connect, peer.TLS)
		} else {
			conn, err = b.client.opts.Dialer.Dial(x.Context, network, member.Address, peer.Connect)
		}
		pool.Observe(member, resultOf(nil, err))
		if err == nil {
			member.Measure(time.Since(began))
			return conn, member, nil
		}
		member.Avoid()
		tried = append(tried, member)
	}
	cause := exchange.NoEndpoints
	if len(tried) > 0 {
		cause = causeOf(err)
	}
	x.NoteCause(cause)
	b.client.logBackendFailure(x, cause, err)
	return nil, nil, err
}
