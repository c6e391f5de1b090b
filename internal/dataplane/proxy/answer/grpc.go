package answer

import (
	"cmp"
	"net/http"
	"strconv"

	"github.com/signalbox-dev/signalbox/internal/dataplane/proxy/exchange"
	"github.com/signalbox-dev/signalbox/internal/message"
)

// gRPC's status codes, as they are sent.
const (
	grpcUnknown           = "2"
	grpcPermissionDenied  = "7"
	grpcResourceExhausted = "8"
	grpcUnimplemented     = "12"
	grpcInternal          = "13"
	grpcUnavailable       = "14"
	grpcUnauthenticated   = "16"
)

var grpcCodes = map[int]string{
	http.StatusBadRequest:            grpcInternal,
	http.StatusUnauthorized:          grpcUnauthenticated,
	http.StatusForbidden:             grpcPermissionDenied,
	http.StatusNotFound:              grpcUnimplemented,
	http.StatusRequestEntityTooLarge: grpcResourceExhausted,
	http.StatusMisdirectedRequest:    grpcUnavailable,
	http.StatusTooManyRequests:       grpcUnavailable,
	http.StatusInternalServerError:   grpcInternal,
	http.StatusBadGateway:            grpcUnavailable,
	http.StatusServiceUnavailable:    grpcUnavailable,
	http.StatusGatewayTimeout:        grpcUnavailable,
}

// refusesCall reports whether the response is the proxy's own error to a gRPC call.
func refusesCall(x *exchange.Exchange, response *message.Response) bool {
	return x.Out.Duplex && !x.Proxied && response.StatusCode >= http.StatusBadRequest && response.StatusCode != StatusClientLeft
}

// refuseCall sends an error as gRPC does, since clients take an HTTP error page
// for a broken stream. Logs and metrics keep the HTTP status.
func (s *Sender) refuseCall(x *exchange.Exchange, response *message.Response) error {
	status := response.StatusCode
	SetBody(response, nil)
	response.StatusCode = http.StatusOK
	response.Header.Del("Content-Length")
	response.Header.Set("Content-Type", "application/grpc")
	response.Header.Set("Grpc-Status", cmp.Or(grpcCodes[status], grpcUnknown))
	response.Header.Set("Grpc-Message", strconv.Itoa(status)+" "+http.StatusText(status))
	err := s.send(x, response)
	x.Status = status
	return err
}
