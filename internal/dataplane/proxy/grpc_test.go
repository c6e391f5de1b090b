package proxy_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/credentials/insecure"
	healthpb "google.golang.org/grpc/health/grpc_health_v1"
	grpcstatus "google.golang.org/grpc/status"

	"github.com/signalbox-dev/signalbox/internal/routing"
	"github.com/signalbox-dev/signalbox/internal/routing/filterspec"
)

func TestOwnErrorsReachGRPCClientsAsCodes(t *testing.T) {
	r := newRig(t)
	conn, err := grpc.NewClient("passthrough:///"+r.proxy.Addresses().HTTP, grpc.WithAuthority(appHost), grpc.WithTransportCredentials(insecure.NewCredentials()), grpc.WithNoProxy())
	require.NoError(t, err)
	defer conn.Close()
	call := func() codes.Code {
		_, err := healthpb.NewHealthClient(conn).Check(t.Context(), &healthpb.HealthCheckRequest{})
		return grpcstatus.Code(err)
	}

	assert.Equal(t, codes.Unimplemented, call(), "no route")
	r.serve(route(routing.Policy{}, r.service("empty")))
	assert.Equal(t, codes.Unavailable, call(), "no endpoints")
	r.filtered(&filterspec.AddressList{Allow: prefixes("192.0.2.0/24")})
	assert.Equal(t, codes.PermissionDenied, call(), "a guard")
}
