package payload

import (
	"bytes"
	"io"
	"mime"
	"mime/multipart"
	"net/http"
	"net/textproto"
	"slices"
	"strings"

	"github.com/signalbox-dev/signalbox/internal/dataplane/proxy/answer"
	"github.com/signalbox-dev/signalbox/internal/dataplane/proxy/exchange"
	"github.com/signalbox-dev/signalbox/internal/message"
	"github.com/signalbox-dev/signalbox/internal/routing/filterspec"
)

// MaxEditedBody bounds a body that a step has to hold in memory.
const MaxEditedBody = 8 << 20

// BodyFields are a parsed body.
type BodyFields interface {
	Fields
	Encode() []byte
}

// The media types that Kong edits. It looks for them anywhere in a request's Content-Type,
// and so takes application/json-patch+json for JSON.
const (
	JSONMedia      = "application/json"
	multipartMedia = "multipart/form-data"
	FormMedia      = "application/x-www-form-urlencoded"
)

func RequestMedia(header *message.Header) string {
	text := strings.ToLower(strings.Join(header.Values("Content-Type"), ","))
	found, first := "", len(text)
	for _, media := range [...]string{JSONMedia, multipartMedia, FormMedia} {
		if at := strings.Index(text, media); at >= 0 && at < first {
			found, first = media, at
		}
	}
	return found
}

func IsJSONResponse(header *message.Header) bool {
	for entry := range strings.SplitSeq(strings.Join(header.Values("Content-Type"), ","), ",") {
		if name, _, _ := strings.Cut(entry, ";"); strings.EqualFold(strings.TrimSpace(name), JSONMedia) {
			return true
		}
	}
	return false
}

// EditingCost is the memory that parsing and encoding a body take, as a multiple of its size.
const EditingCost = 3

// WholeBody reads the request's body into memory, or refuses the request.
func WholeBody(x *exchange.Exchange) (body []byte, refusal *message.Response) {
	if whole, err := x.HoldBody(MaxEditedBody); err != nil {
		return nil, answer.BodyError(x, err)
	} else if !whole {
		return nil, answer.Fail(x, http.StatusRequestEntityTooLarge, exchange.BodyTooLarge)
	}
	return x.Out.Held, nil
}

// RequestFields parses a JSON, form or multipart body. It returns nil for any
// other, and for one that is malformed, unless the request has to be refused.
func RequestFields(x *exchange.Exchange) (body BodyFields, refusal *message.Response) {
	media := RequestMedia(x.Header)
	if media == "" {
		return nil, nil
	}
	if _, refusal := WholeBody(x); refusal != nil {
		return nil, refusal
	}
	if !x.Reserve(EditingCost * len(x.Out.Held)) {
		return nil, answer.BodyError(x, exchange.ErrNoRoom)
	}
	switch media {
	case JSONMedia:
		if len(x.Out.Held) == 0 {
			return JSONFields{}, nil
		}
		object, err := ParseJSON(x, x.Out.Held)
		if err != nil {
			return nil, answer.BodyError(x, err)
		}
		if object != nil {
			return object, nil
		}
	case multipartMedia:
		if !x.Reserve(partsCost(x.Out.Held)) {
			return nil, answer.BodyError(x, exchange.ErrNoRoom)
		}
		if form := parseMultipart(x.Out.Held, x.Header.Get("Content-Type")); form != nil {
			return form, nil
		}
	default:
		return ParseForm(string(x.Out.Held)), nil
	}
	return nil, nil
}

type MultipartFields struct {
	boundary string
	parts    []part
}

type part struct {
	name    string
	header  textproto.MIMEHeader
	content []byte
}

// maxParts keeps a body of tiny parts from costing many times its size.
const maxParts = 10_000

// partsCost is the most that the parts of a multipart body and their headers take, beyond their text.
func partsCost(body []byte) int {
	const partCost, headerCost = 1 << 10, 128
	parts := min(bytes.Count(body, []byte("\n--")), maxParts)
	headers := min(bytes.Count(body, []byte("\n")), bytes.Count(body, []byte(":")))
	return parts*partCost + headers*headerCost
}

func parseMultipart(body []byte, contentType string) *MultipartFields {
	_, parameters, err := mime.ParseMediaType(contentType)
	if err != nil || multipart.NewWriter(io.Discard).SetBoundary(parameters["boundary"]) != nil {
		return nil
	}
	form := &MultipartFields{boundary: parameters["boundary"]}
	for reader := multipart.NewReader(bytes.NewReader(body), form.boundary); len(form.parts) < maxParts; {
		next, err := reader.NextRawPart()
		if err == io.EOF { //nolint:errorlint // A wrapped EOF means that the body is cut short.
			return form
		}
		if err != nil {
			return nil
		}
		content, err := io.ReadAll(next)
		if err != nil {
			return nil
		}
		form.parts = append(form.parts, part{next.FormName(), next.Header, content})
	}
	return nil
}

func (m *MultipartFields) Encode() []byte {
	var body bytes.Buffer
	writer := multipart.NewWriter(&body)
	_ = writer.SetBoundary(m.boundary)
	for _, p := range m.parts {
		content, _ := writer.CreatePart(p.header) // A Buffer takes every write.
		_, _ = content.Write(p.content)
	}
	_ = writer.Close()
	return body.Bytes()
}

func (m *MultipartFields) Values(name string) (values []string) {
	for _, p := range m.parts {
		if p.name == name {
			values = append(values, string(p.content))
		}
	}
	return values
}

func (m *MultipartFields) Remove(name string) {
	m.parts = slices.DeleteFunc(m.parts, func(p part) bool { return p.name == name })
}

func (m *MultipartFields) Rename(from, to string) {
	m.Remove(to)
	for i, p := range m.parts {
		if p.name == from {
			_, parameters, _ := mime.ParseMediaType(p.header.Get("Content-Disposition"))
			parameters["name"], m.parts[i].name = to, to
			p.header.Set("Content-Disposition", mime.FormatMediaType("form-data", parameters))
		}
	}
}

func (m *MultipartFields) Add(name string, v filterspec.FieldValue) {
	header := textproto.MIMEHeader{"Content-Disposition": {mime.FormatMediaType("form-data", map[string]string{"name": name})}}
	// Text from the request must not start a part of its own.
	m.parts = append(m.parts, part{name, header, []byte(strings.ReplaceAll(v.Text, "\n--"+m.boundary, ""))})
}

const GRPCMedia = "application/grpc"
