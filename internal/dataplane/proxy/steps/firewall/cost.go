package firewall

import (
	"bytes"
	"io"
	"math"
	"mime"
	"mime/multipart"
	"strings"

	"github.com/signalbox-dev/signalbox/internal/dataplane/proxy/exchange"
	"github.com/signalbox-dev/signalbox/internal/routing/seclang"
)

const (
	// Parsed text takes byteCost times its size, with its transformed copies, and each field fieldCost bytes more.
	byteCost  = 5
	fieldCost = 400
	// ordinaryCost is not counted, since the limits on connections and streams cover it.
	ordinaryCost = 64 << 10
	// quickSize is the most text that the OWASP rules are likely to examine in a few turns.
	quickSize = 16 << 10
	// maxParts bounds the temporary files of one multipart body.
	maxParts = 10_000
)

// parsed is how much Coraza will hold in memory for the rules to see.
type parsed struct{ bytes, fields int64 }

// Write counts text whose fields are not known exactly. Each needs one of these separators, in a form, in JSON or in XML.
func (p *parsed) Write(text []byte) (int, error) {
	p.bytes += int64(len(text))
	for _, separator := range []byte("&,;[<") {
		p.fields += int64(bytes.Count(text, []byte{separator}))
	}
	return len(text), nil
}

// reserve waits for the memory. It fails with [exchange.ErrBodyTooLarge] if one request cannot have that much.
func (i *Inspection) reserve(size parsed) error {
	i.turns.long = i.turns.long || size.bytes > quickSize
	cost := byteCost*size.bytes + fieldCost*size.fields
	if cost <= ordinaryCost {
		return nil
	}
	if err := i.x.AwaitMemory(cost); err != nil {
		return err
	}
	i.memory += cost
	return nil
}

func measureHead(x *exchange.Exchange) parsed {
	size := parsed{bytes: int64(len(x.RequestURI)), fields: int64(strings.Count(x.RequestURI, "&"))}
	for _, f := range x.Header.Fields() {
		size.bytes += int64(len(f.Value))
		size.fields += 1 + int64(strings.Count(f.Value, ";"))
	}
	return size
}

func (i *Inspection) measureBody(body io.Reader) (size parsed) {
	switch processor := i.tx.BodyProcessor(); {
	case processor == "MULTIPART":
		return measureMultipart(body, i.x.Header.Get("Content-Type"))
	case processor == "" && !i.rules.ParsesAnyBody:
		return size
	case processor == "XML":
		// Coraza bounds the fields of a form and of JSON, but not these.
		_, _ = io.Copy(&size, body) // Coraza meets a failed read too.
		size.fields += size.bytes / 64
	default:
		_, _ = io.Copy(&size, body)
		size.fields = min(size.fields, seclang.MaxFields)
	}
	return size
}

// measureMultipart leaves out the content of files, which no rule sees.
func measureMultipart(body io.Reader, contentType string) (size parsed) {
	_, parameters, _ := mime.ParseMediaType(contentType) // Coraza refuses a malformed one.
	reader := multipart.NewReader(body, parameters["boundary"])
	for range maxParts {
		part, err := reader.NextRawPart()
		if err != nil {
			return size
		}
		for name, values := range part.Header {
			for _, value := range values {
				size.bytes += int64(len(name) + len(value))
				size.fields++
			}
		}
		if part.FileName() == "" {
			length, _ := io.Copy(io.Discard, part)
			size.bytes += length
		}
	}
	return parsed{bytes: math.MaxInt32}
}
