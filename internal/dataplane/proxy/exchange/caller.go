package exchange

import (
	"maps"
	"slices"
)

// caller is what the steps have learnt of who is calling, beside a consumer and a credential.
type caller struct {
	names     []string
	byHeaders bool
}

// Identify records a name under which a step has admitted the caller, such as a user's. method says how it is known.
func (x *Exchange) Identify(method, name string) {
	x.caller.names = append(x.caller.names, method, name)
}

// IdentifyByHeaders is for a step that has let another server judge the caller, by headers that only that server knows.
func (x *Exchange) IdentifyByHeaders() { x.caller.byHeaders = true }

// Caller is equal for two requests only if no step, client certificate or Authorization header tells their callers apart.
// A cache must have it in its key.
func (x *Exchange) Caller() []string {
	parts := slices.Clone(x.caller.names)
	if x.Credential != nil {
		parts = append(parts, "credential", x.Credential.Type, x.Credential.Key)
	}
	if x.Consumer != nil {
		parts = append(parts, "consumer", x.Consumer.Realm(), x.ConsumerID)
	}
	if x.Conn != nil && x.Conn.TLS != nil {
		// A listener checks certificates in the handshake, before any step.
		if chain := x.Conn.TLS.ConnectionState().PeerCertificates; len(chain) > 0 {
			parts = append(parts, "certificate", string(chain[0].Raw))
		}
	}
	parts = append(parts, "authorization", x.Header.Get("Authorization"))
	if !x.caller.byHeaders {
		return parts
	}
	parts = append(parts, x.Authorization...)
	header := x.Header.Map()
	for _, name := range slices.Sorted(maps.Keys(header)) {
		if !namesOneRequest(name) {
			parts = append(parts, name)
			parts = append(parts, header.Values(name)...)
		}
	}
	return parts
}

// namesOneRequest is true of the headers that differ between any two requests of one caller.
func namesOneRequest(name string) bool {
	switch name {
	case "X-Request-Id", "X-Kong-Request-Id", "Traceparent", "B3", "X-B3-Traceid", "X-B3-Spanid", "X-B3-Parentspanid", "X-Amzn-Trace-Id":
		return true
	}
	return false
}
