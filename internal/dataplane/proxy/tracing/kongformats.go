package tracing

import (
	"cmp"
	"encoding/hex"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/signalbox-dev/signalbox/internal/message"
	"github.com/signalbox-dev/signalbox/internal/routing/filterspec"
)

// KongExtract returns the caller's context, which is zero if it sent none that is well-formed, and what Preserve means.
func KongExtract(p *filterspec.Propagation, header *message.Header) (KongContext, filterspec.TraceFormat) {
	for _, format := range p.Extract {
		c := readFormat(format, header)
		if c.trace.IsValid() {
			return c, format
		}
		isB3 := format == filterspec.FormatB3 || format == filterspec.FormatB3Single
		if c.sampling != undecided && isB3 {
			return KongContext{sampling: c.sampling}, format
		}
	}
	return KongContext{}, p.Default
}

// KongInject tells the next server its place in the trace.
func KongInject(p *filterspec.Propagation, header *message.Header, c KongContext, preserved filterspec.TraceFormat) {
	for _, name := range p.Clear {
		header.Del(name)
	}
	for _, format := range p.Inject {
		if format == filterspec.PreserveFormat {
			format = preserved
		}
		writeFormat(format, header, c)
	}
}

// fromHex fills id from the right, or leaves it zero.
func fromHex(id []byte, text string) {
	if len(text) <= 2*len(id) {
		decoded, err := hex.DecodeString(strings.Repeat("0", 2*len(id)-len(text)) + text)
		if err == nil {
			copy(id, decoded)
		}
	}
}

func fromDecimal(text string) string {
	number, err := strconv.ParseUint(text, 10, 64)
	if err != nil {
		return ""
	}
	return fmt.Sprintf("%016x", number)
}

// parse takes IDs in hex. A trace without a span is none, unless the format allows it.
func parse(trace, span, flag string, spanOptional bool) (c KongContext) {
	fromHex(c.span[:], span)
	if c.span.IsValid() || spanOptional {
		fromHex(c.trace[:], trace)
	}
	switch flag {
	case "1", "2", "d", "true":
		c.sampling = sampled
	case "0", "-1", "false":
		c.sampling = dropped
	}
	return c
}

// lowestBit reads hex flags.
func lowestBit(flags string) string {
	number, err := strconv.ParseUint(flags, 16, 8)
	if err != nil {
		return ""
	}
	return strconv.FormatUint(number&1, 10)
}

// split returns at least four parts.
func split(text, separator string) []string {
	return append(strings.SplitN(text, separator, 5), "", "", "")
}

// entry finds a value in a list such as a=1;b=2.
func entry(list, separator, name string) string {
	for pair := range strings.SplitSeq(list, separator) {
		if value, ok := strings.CutPrefix(strings.TrimSpace(pair), name+"="); ok {
			return value
		}
	}
	return ""
}

func readFormat(f filterspec.TraceFormat, h *message.Header) KongContext {
	switch f {
	case filterspec.FormatW3C:
		parts := split(h.Get("Traceparent"), "-")
		version, trace, span, flags := parts[0], parts[1], parts[2], parts[3]
		isVersion := len(version) == 2 && version != "ff"
		hasIDs := len(trace) == 32 && len(span) == 16
		if isVersion && hasIDs && len(flags) == 2 {
			return parse(trace, span, lowestBit(flags), false)
		}
	case filterspec.FormatB3Single:
		p := split(h.Get("B3"), "-")
		if p[1] == "" {
			return parse("", "", p[0], false)
		}
		return parse(p[0], p[1], p[2], false)
	case filterspec.FormatB3:
		return parse(h.Get("X-B3-Traceid"), h.Get("X-B3-Spanid"), cmp.Or(strings.Trim(h.Get("X-B3-Flags"), "0"), h.Get("X-B3-Sampled")), true)
	case filterspec.FormatJaeger:
		p := split(strings.ReplaceAll(h.Get("Uber-Trace-Id"), "%3A", ":"), ":")
		return parse(p[0], p[1], lowestBit(p[3]), false)
	case filterspec.FormatOT:
		return parse(h.Get("Ot-Tracer-Traceid"), h.Get("Ot-Tracer-Spanid"), h.Get("Ot-Tracer-Sampled"), true)
	case filterspec.FormatDatadog:
		if low := fromDecimal(h.Get("X-Datadog-Trace-Id")); low != "" {
			return parse(entry(h.Get("X-Datadog-Tags"), ",", "_dd.p.tid")+low, fromDecimal(h.Get("X-Datadog-Parent-Id")), h.Get("X-Datadog-Sampling-Priority"), true)
		}
	case filterspec.FormatAWS:
		text := h.Get("X-Amzn-Trace-Id")
		if p := split(entry(text, ";", "Root"), "-"); p[0] == "1" && len(p[1]) == 8 && len(p[2]) == 24 {
			return parse(p[1]+p[2], entry(text, ";", "Parent"), entry(text, ";", "Sampled"), true)
		}
	case filterspec.FormatGCP:
		ids, options, _ := strings.Cut(h.Get("X-Cloud-Trace-Context"), ";")
		trace, span, _ := strings.Cut(ids, "/")
		return parse(trace, fromDecimal(span), entry(options, ";", "o"), false)
	case filterspec.FormatInstana:
		return parse(h.Get("X-Instana-T"), h.Get("X-Instana-S"), split(h.Get("X-Instana-L"), ",")[0], false)
	case filterspec.PreserveFormat:
	}
	return KongContext{}
}

func writeFormat(f filterspec.TraceFormat, h *message.Header, c KongContext) {
	trace, span, flag := ShortID(c.trace), c.span.String(), "0"
	if c.sampling == sampled {
		flag = "1"
	}
	set := func(pairs ...string) {
		for pair := range slices.Chunk(pairs, 2) {
			h.Set(pair[0], pair[1])
		}
	}
	switch f {
	case filterspec.FormatW3C:
		set("Traceparent", "00-"+c.trace.String()+"-"+span+"-0"+flag)
	case filterspec.FormatB3Single:
		set("B3", trace+"-"+span+"-"+flag+"-"+c.parent.String())
	case filterspec.FormatB3:
		set("X-B3-Traceid", trace, "X-B3-Spanid", span, "X-B3-Parentspanid", c.parent.String(), "X-B3-Sampled", flag)
	case filterspec.FormatJaeger:
		set("Uber-Trace-Id", trace+":"+span+":"+c.parent.String()+":0"+flag)
	case filterspec.FormatOT:
		set("Ot-Tracer-Traceid", trace, "Ot-Tracer-Spanid", span, "Ot-Tracer-Sampled", flag)
	case filterspec.FormatDatadog:
		set("X-Datadog-Trace-Id", decimal(c.trace[8:]), "X-Datadog-Parent-Id", decimal(c.span[:]), "X-Datadog-Sampling-Priority", flag)
		if tags := h.Get("X-Datadog-Tags"); len(trace) == 32 && entry(tags, ",", "_dd.p.tid") == "" {
			set("X-Datadog-Tags", strings.TrimSuffix("_dd.p.tid="+trace[:16]+","+tags, ","))
		}
	case filterspec.FormatAWS:
		set("X-Amzn-Trace-Id", "Root=1-"+c.trace.String()[:8]+"-"+c.trace.String()[8:]+";Parent="+span+";Sampled="+flag)
	case filterspec.FormatGCP:
		set("X-Cloud-Trace-Context", c.trace.String()+"/"+decimal(c.span[:])+";o="+flag)
	case filterspec.FormatInstana:
		set("X-Instana-T", trace, "X-Instana-S", span, "X-Instana-L", flag)
	case filterspec.PreserveFormat:
	}
}
