package extauthz

import (
	"cmp"
	"encoding/binary"
	"errors"

	"google.golang.org/protobuf/encoding/protowire"

	"github.com/signalbox-dev/signalbox/internal/message"
)

// Verdict is a CheckResponse.
type Verdict struct {
	Admitted bool
	// Headers edit the request if it is admitted, and else the refusal.
	Headers []HeaderEdit
	// Status, which may be zero, and Body are the refusal's.
	Status int
	Body   []byte

	RemoveHeaders, RemoveQuery []string
	SetQuery                   []QueryParameter
	ResponseHeaders            []HeaderEdit
}

// QueryParameter is one to set.
type QueryParameter struct{ Name, Value string }

// HeaderEdit is a HeaderValueOption.
type HeaderEdit struct {
	Name, Value string
	action      action
}

// action is a HeaderAppendAction.
type action uint64

const (
	appendOrAdd action = iota
	addIfAbsent
	overwriteOrAdd
	overwriteIfPresent
)

// Apply makes the edit.
func (e HeaderEdit) Apply(header *message.Header) {
	switch present := header.Has(e.Name); {
	case e.action == appendOrAdd, e.action == addIfAbsent && !present:
		header.Add(e.Name, e.Value)
	case e.action == overwriteOrAdd, e.action == overwriteIfPresent && present:
		header.DelAlike(e.Name)
		header.SetOrDelete(e.Name, e.Value)
	}
}

var errMalformed = errors.New("the answer is not one uncompressed CheckResponse")

// decoder keeps whether any message was malformed.
type decoder struct{ failed bool }

// decoded has the fields of a message, by their numbers.
type decoded struct {
	numbers map[protowire.Number]uint64
	bytes   map[protowire.Number][][]byte
}

func (d *decoder) decode(data []byte) decoded {
	fields := decoded{map[protowire.Number]uint64{}, map[protowire.Number][][]byte{}}
	for len(data) > 0 {
		number, kind, length := protowire.ConsumeField(data)
		if length < 0 {
			d.failed = true
			break
		}
		_, _, tagLength := protowire.ConsumeTag(data)
		switch kind {
		case protowire.VarintType:
			fields.numbers[number], _ = protowire.ConsumeVarint(data[tagLength:])
		case protowire.BytesType:
			value, _ := protowire.ConsumeBytes(data[tagLength:])
			fields.bytes[number] = append(fields.bytes[number], value)
		}
		data = data[length:]
	}
	return fields
}

func (m decoded) has(number protowire.Number) bool { return len(m.bytes[number]) > 0 }

func (m decoded) last(number protowire.Number) []byte {
	if !m.has(number) {
		return nil
	}
	return m.bytes[number][len(m.bytes[number])-1]
}

func (m decoded) texts(number protowire.Number) (texts []string) {
	for _, value := range m.bytes[number] {
		texts = append(texts, string(value))
	}
	return texts
}

// ReadVerdict takes the body of a gRPC response.
func ReadVerdict(frame []byte) (*Verdict, error) {
	const prefix = 5
	if len(frame) < prefix || frame[0] != 0 || int(binary.BigEndian.Uint32(frame[1:])) != len(frame)-prefix {
		return nil, errMalformed
	}
	const status, denied, admitted, failure, code = 1, 2, 3, 5, 1
	var d decoder
	response := d.decode(frame[prefix:])
	if response.has(failure) {
		return nil, errors.New("the server reports an error")
	}
	// An empty message, which a server that has failed may send, admits nobody.
	saysSomething := response.has(status) || response.has(admitted)
	isOK := d.decode(response.last(status)).numbers[code] == 0
	v := &Verdict{Admitted: saysSomething && isOK && !response.has(denied)}
	if v.Admitted {
		d.readAdmission(v, d.decode(response.last(admitted)))
	} else {
		d.readDenial(v, d.decode(response.last(denied)))
	}
	if d.failed {
		return nil, errMalformed
	}
	return v, nil
}

func (d *decoder) readAdmission(v *Verdict, ok decoded) {
	const headers, removeHeaders, responseHeaders, setQuery, removeQuery, key, value = 2, 5, 6, 7, 8, 1, 2
	v.Headers = d.edits(ok.bytes[headers], overwriteOrAdd)
	v.ResponseHeaders = d.edits(ok.bytes[responseHeaders], appendOrAdd)
	v.RemoveHeaders, v.RemoveQuery = ok.texts(removeHeaders), ok.texts(removeQuery)
	for _, data := range ok.bytes[setQuery] {
		parameter := d.decode(data)
		v.SetQuery = append(v.SetQuery, QueryParameter{string(parameter.last(key)), string(parameter.last(value))})
	}
}

func (d *decoder) readDenial(v *Verdict, denial decoded) {
	const status, headers, body, code = 1, 2, 3, 1
	v.Status = int(d.decode(denial.last(status)).numbers[code])
	v.Headers = d.edits(denial.bytes[headers], appendOrAdd)
	v.Body = denial.last(body)
}

// edits takes the action of those that name none. It leaves out the fields that describe a connection or frame a message.
func (d *decoder) edits(options [][]byte, usual action) (edits []HeaderEdit) {
	const header, appends, appendAction, key, value, rawValue, boolValue = 1, 2, 3, 1, 2, 3, 1
	for _, data := range options {
		option := d.decode(data)
		field := d.decode(option.last(header))
		edit := HeaderEdit{
			Name:   string(field.last(key)),
			Value:  cmp.Or(string(field.last(value)), string(field.last(rawValue))),
			action: cmp.Or(action(option.numbers[appendAction]), usual),
		}
		if option.has(appends) {
			edit.action = overwriteOrAdd
			if d.decode(option.last(appends)).numbers[boolValue] != 0 {
				edit.action = appendOrAdd
			}
		}
		if message.ClassOf(edit.Name)&(message.HopByHop|message.Framing) == 0 {
			edits = append(edits, edit)
		}
	}
	return edits
}
