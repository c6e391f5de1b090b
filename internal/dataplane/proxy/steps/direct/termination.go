package direct

import (
	"cmp"
	"encoding/json"
	"net/url"
	"os"
	"strconv"
	"strings"

	"github.com/signalbox-dev/signalbox/internal/dataplane/proxy/answer"
	"github.com/signalbox-dev/signalbox/internal/dataplane/proxy/exchange"
	"github.com/signalbox-dev/signalbox/internal/dataplane/proxy/pipeline"
	"github.com/signalbox-dev/signalbox/internal/dataplane/proxy/steps"
	"github.com/signalbox-dev/signalbox/internal/dataplane/proxy/steps/payload"
	"github.com/signalbox-dev/signalbox/internal/message"
	"github.com/signalbox-dev/signalbox/internal/routing/filterspec"
)

var _ = steps.Define(func(spec *filterspec.Termination, _ *steps.Site) (pipeline.Step, error) {
	return termination{spec}, nil
})

type termination struct{ *filterspec.Termination }

func (p termination) Run(x *exchange.Exchange) exchange.Result {
	if p.Trigger != "" && len(payload.HeaderValues(x.Header, p.Trigger))+len(payload.ParseForm(x.Out.Query).Values(p.Trigger)) == 0 {
		return exchange.Continue()
	}
	x.NoteCause(exchange.StepAnswered)
	switch {
	case p.Echo:
		return exchange.Answer(p.echoRequest(x))
	case p.Body != "":
		return exchange.Answer(answer.New(p.Status, cmp.Or(p.ContentType, answer.JSONType), []byte(p.Body)))
	case p.Message != "":
		return exchange.Answer(answer.JSON(p.Status, payload.MessageBody(p.Message)))
	default:
		return exchange.Answer(answer.New(p.Status, "", nil))
	}
}

func (p termination) echoRequest(x *exchange.Exchange) *message.Response {
	whole, err := x.HoldBody(payload.MaxEditedBody)
	if err != nil {
		return answer.BodyError(x, err)
	}
	if whole && !x.Reserve(payload.EditingCost*len(x.Out.Held)) {
		return answer.BodyError(x, exchange.ErrNoRoom)
	}
	headers := payload.Flatten(x.Header.Map(), strings.ToLower)
	headers["host"] = x.Authority
	query, _ := url.ParseQuery(x.Out.Query) // The well-formed pairs are still shown.
	port, _ := strconv.Atoi(x.Port)
	request := map[string]any{
		"scheme": x.Scheme, "host": x.Host, "port": port, "method": x.Method, "path": x.RawPath, "headers": headers, "query": payload.Flatten(query, strings.Clone),
	}
	if whole {
		request["raw_body"] = string(x.Out.Held)
		if media := payload.RequestMedia(x.Header); media == payload.JSONMedia && json.Valid(x.Out.Held) {
			request["body"] = json.RawMessage(x.Out.Held)
		} else if media == payload.FormMedia {
			form, _ := url.ParseQuery(string(x.Out.Held))
			request["body"] = payload.Flatten(form, strings.Clone)
		}
	}
	request["uri_captures"] = capturesOf(x)
	return answer.JSON(p.Status, map[string]any{
		"message": p.Message, "request": request, "kong": payload.Object{"node_id": steps.ProcessID(), "hostname": steps.Hostname(), "worker_pid": os.Getpid()},
		"matched_route": map[string]string{"name": steps.RouteName(x)}, "matched_service": map[string]string{"name": steps.ServiceName(x)},
	})
}

func capturesOf(x *exchange.Exchange) payload.Object {
	named, unnamed := payload.Object{}, []string{}
	if x.Matched != nil && x.Matched.Regexp != nil {
		for i, name := range x.Matched.Regexp.GroupNames()[1:] {
			unnamed = append(unnamed, x.Capture(strconv.Itoa(i+1)))
			if name != "" {
				named[name] = unnamed[i]
			}
		}
	}
	return payload.Object{"named": named, "unnamed": unnamed}
}
