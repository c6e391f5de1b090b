package access

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/netip"
	"slices"
	"strings"
	"time"

	"github.com/signalbox-dev/signalbox/internal/dataplane/proxy/answer"
	"github.com/signalbox-dev/signalbox/internal/dataplane/proxy/exchange"
	"github.com/signalbox-dev/signalbox/internal/dataplane/proxy/pipeline"
	"github.com/signalbox-dev/signalbox/internal/dataplane/proxy/steps"
	"github.com/signalbox-dev/signalbox/internal/dataplane/proxy/steps/extauthz"
	"github.com/signalbox-dev/signalbox/internal/dataplane/proxy/steps/payload"
	"github.com/signalbox-dev/signalbox/internal/message"
	"github.com/signalbox-dev/signalbox/internal/routing/filterspec"
)

const (
	authServiceTimeout = 10 * time.Second
	maxAuthServiceBody = 256 << 10
)

var _ = steps.DefineGuard(func(spec *filterspec.AuthService, site *steps.Site) (pipeline.Guard, error) {
	server, err := site.SideBackend(&spec.Backend)
	return &authService{spec, site.Services, server}, err
})

type authService struct {
	*filterspec.AuthService
	services *steps.Services
	server   steps.SideBackend
}

func (a *authService) Check(x *exchange.Exchange) *message.Response {
	var body []byte
	if a.MaxBody > 0 {
		whole, err := x.HoldBody(int64(a.MaxBody))
		if err != nil {
			return answer.BodyError(x, err)
		}
		if !whole {
			return answer.BodyError(x, exchange.ErrBodyTooLarge)
		}
		body = x.Out.Held
	}
	question := x.Fork()
	defer question.Done()
	ctx, cancel := context.WithTimeout(x.Context, authServiceTimeout)
	defer cancel()
	question.Context = ctx
	question.Header.DeleteFunc(func(f *message.Field) bool { return !a.sends(f) })

	ask := a.askOverHTTP
	if a.GRPC {
		ask = a.askOverGRPC
	}
	refusal, err := ask(x, question, body)
	if err != nil {
		a.services.DependencyFailed(x, "external authorization", err)
		return answer.Error(x, http.StatusServiceUnavailable)
	}
	if refusal == nil {
		x.IdentifyByHeaders()
	}
	return refusal
}

func (a *authService) sends(f *message.Field) bool {
	sendsAll := a.GRPC && len(a.RequestHeaders) == 0
	return sendsAll || f.Is("Authorization") || slices.ContainsFunc(a.RequestHeaders, f.Is)
}

// send returns the server's answer, which outlives the question, with its body.
func (a *authService) send(question *exchange.Exchange) (*message.Response, []byte, error) {
	response := a.server(question)
	defer response.Body.Close()
	if !question.Proxied {
		return nil, nil, fmt.Errorf("the server gave no answer (%s)", question.Cause)
	}
	body, whole, err := question.HoldResponse(response, maxAuthServiceBody)
	if err == nil && !whole {
		err = errors.New("the server's answer is too large")
	}
	return response, body, err
}

func (a *authService) askOverHTTP(x, question *exchange.Exchange, body []byte) (refusal *message.Response, err error) {
	question.Out.Path = a.PathPrefix + question.Out.Path
	question.SetRequestBody(body)
	response, page, err := a.send(question)
	if err != nil {
		return nil, err
	}
	response.Header.DelHopByHop()
	if response.StatusCode != http.StatusOK {
		refusal = &message.Response{StatusCode: response.StatusCode, Header: response.Header}
		answer.SetBody(refusal, page)
		return refusal, nil
	}
	response.Header.DeleteFunc(func(f *message.Field) bool { return !a.passesOn(f) })
	for _, name := range a.ResponseHeaders {
		x.Header.DelAlike(name)
	}
	for _, f := range response.Header.Fields() {
		x.Header.DelAlike(f.Name)
	}
	x.Header.Override(response.Header)
	return nil, nil
}

// passesOn is true of the fields of an admitting answer that go into the request.
func (a *authService) passesOn(f *message.Field) bool {
	switch {
	case f.Is("Host") || f.In(message.Framing):
		return false
	case len(a.ResponseHeaders) > 0:
		return slices.ContainsFunc(a.ResponseHeaders, f.Is)
	default:
		describesOwnBody := f.Is("Content-Type") || f.Is("Content-Encoding")
		return !describesOwnBody
	}
}

func (a *authService) askOverGRPC(x, question *exchange.Exchange, body []byte) (refusal *message.Response, err error) {
	check := extauthz.Check{
		Source: netip.AddrPortFrom(x.Client, 0), Time: x.Started, ID: cmp.Or(x.RequestID, x.NewID()),
		Method: x.Out.Method, Scheme: x.Scheme, Host: x.Out.Host, Target: x.Out.Path, Protocol: x.Proto,
		Header: question.Header, Size: x.Out.Length, Body: body,
	}
	check.Destination, _ = netip.ParseAddrPort(x.Conn.Local.String()) // A socket's own address is valid.
	if x.Out.Query != "" {
		check.Target += "?" + x.Out.Query
	}
	frame := check.Frame()
	question.Header = message.NewHeader("Content-Type", "application/grpc", "Te", "trailers")
	question.Out = exchange.Request{Method: http.MethodPost, Path: extauthz.Method, Header: question.Header}
	question.SetRequestBody(frame)
	response, frame, err := a.send(question)
	if err != nil {
		return nil, err
	}
	if status := cmp.Or(response.Trailer.Received().Get("Grpc-Status"), response.Header.Get("Grpc-Status")); status != "0" {
		return nil, fmt.Errorf("the call ended with HTTP status %d and gRPC status %.10q", response.StatusCode, status)
	}
	verdict, err := extauthz.ReadVerdict(frame)
	if err != nil {
		return nil, err
	}
	if !verdict.Admitted {
		return denial(verdict), nil
	}
	applyAdmission(x, verdict)
	return nil, nil
}

func denial(verdict *extauthz.Verdict) *message.Response {
	status := verdict.Status
	if !answer.ValidStatus(status) {
		status = http.StatusForbidden
	}
	refusal := answer.New(status, "", verdict.Body)
	for _, edit := range verdict.Headers {
		edit.Apply(refusal.Header)
	}
	if len(verdict.Body) > 0 && !refusal.Header.Has("Content-Type") {
		refusal.Header.Set("Content-Type", "text/plain; charset=utf-8")
	}
	return refusal
}

func applyAdmission(x *exchange.Exchange, verdict *extauthz.Verdict) {
	for _, edit := range verdict.Headers {
		if !strings.EqualFold(edit.Name, "Host") {
			edit.Apply(x.Header)
		}
	}
	for _, name := range verdict.RemoveHeaders {
		x.Header.DelAlike(name)
	}
	query := payload.ParseForm(x.Out.Query)
	for _, parameter := range verdict.SetQuery {
		query.Remove(parameter.Name)
		query.Text = strings.TrimPrefix(query.Text+"&"+payload.Escape(parameter.Name)+"="+payload.Escape(parameter.Value), "&")
	}
	for _, name := range verdict.RemoveQuery {
		query.Remove(name)
	}
	x.Out.Query = query.String()
	x.OnResponse(func(response *message.Response) {
		for _, edit := range verdict.ResponseHeaders {
			edit.Apply(response.Header)
		}
	})
}
