package transform

import (
	"bytes"
	"cmp"
	"encoding/base64"
	"encoding/binary"
	"errors"
	"io"
	"maps"
	"net/http"
	"slices"
	"strings"

	"github.com/signalbox-dev/signalbox/internal/dataplane/proxy/answer"
	"github.com/signalbox-dev/signalbox/internal/dataplane/proxy/exchange"
	"github.com/signalbox-dev/signalbox/internal/dataplane/proxy/pipeline"
	"github.com/signalbox-dev/signalbox/internal/dataplane/proxy/steps"
	"github.com/signalbox-dev/signalbox/internal/dataplane/proxy/steps/payload"
	"github.com/signalbox-dev/signalbox/internal/message"
	"github.com/signalbox-dev/signalbox/internal/routing/filterspec"
)

var _ = steps.Define(func(spec *filterspec.GRPCWeb, _ *steps.Site) (pipeline.Step, error) { return grpcWeb{spec}, nil })

type grpcWeb struct{ *filterspec.GRPCWeb }

func (g grpcWeb) Run(x *exchange.Exchange) exchange.Result {
	x.OnResponse(func(response *message.Response) { response.Header.Set("Access-Control-Allow-Origin", g.AllowOrigin) })
	if x.Method == http.MethodOptions {
		response := answer.New(http.StatusOK, "application/grpc-web-text+proto", []byte("OK"))
		response.Header.Set("Access-Control-Allow-Methods", http.MethodPost)
		response.Header.Set("Access-Control-Allow-Headers", "content-type,x-grpc-web,x-user-agent")
		return exchange.Answer(response)
	}
	media := x.Header.Get("Content-Type")
	text := strings.TrimSuffix(media, "+proto") == "application/grpc-web-text"
	// A browser sends its whole request first, and reads errors as HTTP's.
	x.Out.Duplex = false
	if text {
		if refusal := decodeRequestText(x); refusal != nil {
			return exchange.Answer(refusal)
		}
	} else if strings.TrimSuffix(media, "+proto") != "application/grpc-web" {
		return exchange.Answer(answer.New(http.StatusBadRequest, "text/plain; charset=utf-8", []byte("transcoding requests require a .proto file defining the service")))
	}
	if g.StripPath && x.Route.Kong != nil && x.Route.Kong.StripPath && !x.FixedPath {
		_, rest := x.SplitMatched()
		x.Out.Path, x.FixedPath = "/"+strings.TrimPrefix(rest, "/"), true
	}
	x.Header.Set("Content-Type", payload.GRPCMedia)
	x.Header.Set("Te", "trailers")
	x.OnResponse(func(response *message.Response) {
		if !strings.HasPrefix(response.Header.Get("Content-Type"), payload.GRPCMedia) {
			return
		}
		body := &webBody{ReadCloser: response.Body, header: response.Header, received: response.Trailer.Received(), text: text}
		response.Body, response.ContentLength, response.Trailer = body, -1, nil
		response.Header.Set("Content-Type", media)
		response.Header.Del("Content-Length")
	})
	return exchange.Continue()
}

// decodeRequestText goes by groups of four, since a client may pad each message by itself.
func decodeRequestText(x *exchange.Exchange) *message.Response {
	text, refusal := payload.WholeBody(x)
	if refusal != nil {
		return refusal
	}
	var group [3]byte
	decoded := text[:0]
	for piece := range slices.Chunk(bytes.TrimSpace(text), 4) {
		n, err := base64.RawStdEncoding.Decode(group[:], bytes.TrimRight(piece, "="))
		if err != nil {
			return answer.Error(x, http.StatusBadRequest)
		}
		decoded = append(decoded, group[:n]...)
	}
	x.SetRequestBody(decoded)
	return nil
}

// webBody is a gRPC response with its trailer as a last message, which is how a browser can read it.
type webBody struct {
	io.ReadCloser
	// received is the trailer, or nil.
	header, received *message.Header
	text             bool
	ready            []byte
	err              error
}

func (b *webBody) Read(p []byte) (int, error) {
	for len(b.ready) == 0 && b.err == nil {
		var n int
		n, b.err = b.ReadCloser.Read(p)
		b.push(p[:n])
		if errors.Is(b.err, io.EOF) {
			b.push(b.trailer())
		}
	}
	n := copy(p, b.ready)
	b.ready = b.ready[n:]
	if len(b.ready) > 0 {
		return n, nil
	}
	return n, b.err
}

func (b *webBody) push(piece []byte) {
	if b.text {
		b.ready = base64.StdEncoding.AppendEncode(b.ready, piece)
	} else {
		b.ready = append(b.ready, piece...)
	}
}

func (b *webBody) trailer() []byte {
	trailer := b.received.Map()
	// A call that fails at once has its status in the header. One that has none did not succeed.
	status := cmp.Or(trailer.Get("Grpc-Status"), b.header.Get("Grpc-Status"), "2")
	lines := "grpc-status:" + status + "\r\ngrpc-message:" + cmp.Or(trailer.Get("Grpc-Message"), b.header.Get("Grpc-Message")) + "\r\n"
	for _, name := range slices.Sorted(maps.Keys(trailer)) {
		for _, value := range trailer[name] {
			if name != "Grpc-Status" && name != "Grpc-Message" {
				lines += strings.ToLower(name) + ":" + value + "\r\n"
			}
		}
	}
	return append(binary.BigEndian.AppendUint32([]byte{0x80}, uint32(len(lines))), lines...)
}
