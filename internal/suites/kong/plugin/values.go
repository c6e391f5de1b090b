package plugin

import (
	"cmp"
	"encoding/json"
	"math"
	"net"
	"net/http"
	"net/netip"
	"net/url"
	"regexp"
	"strconv"
	"strings"
	"time"

	"golang.org/x/net/http/httpguts"

	"github.com/signalbox-dev/signalbox/internal/cidr"
	"github.com/signalbox-dev/signalbox/internal/routing"
)

func (s *settings) required(name, value string) string {
	if value == "" {
		s.fault(name, "must be set")
	}
	return value
}

// fraction is number for a value that need not be whole.
func (s *settings) fraction(name string, standard, lowest, highest float64) float64 {
	value := read(s, name, standard, "a number")
	if s.has(name) && (value < lowest || value > highest) {
		s.fault(name, "must be a number from %s to %s", strconv.FormatFloat(lowest, 'f', -1, 64), strconv.FormatFloat(highest, 'f', -1, 64))
		return standard
	}
	return value
}

// seconds reads a time that may be zero.
func (s *settings) seconds(name string, standard float64) time.Duration {
	return time.Duration(s.fraction(name, standard, 0, math.MaxInt32) * float64(time.Second))
}

// timeout reads milliseconds. Zero means the default, as it does for Kong's sockets.
func (s *settings) timeout(name string, standard float64) time.Duration {
	return time.Duration(cmp.Or(s.fraction(name, standard, 0, math.MaxInt32), standard) * float64(time.Millisecond))
}

// headerName returns the name in canonical form.
func (s *settings) headerName(name, standard string) string {
	value := s.text(name, standard)
	if value != "" && (!httpguts.ValidHeaderFieldName(value) || routing.IsFraming(value)) {
		s.fault(name, "must be a header's name")
	}
	return http.CanonicalHeaderKey(value)
}

// objects reads a list of objects, or returns nil if the field is absent.
func (s *settings) objects(name string) (list []*settings) {
	if string(s.raw(name)) == "{}" {
		return nil
	}
	for i, raw := range read[[]json.RawMessage](s, name, nil, "a list") {
		list = append(list, s.nest(name+"["+strconv.Itoa(i)+"]", raw))
	}
	return list
}

// address joins a host and a port. standardPort is zero if one must be given.
func (s *settings) address(hostField, host, portField string, standardPort int64) string {
	port := s.number(portField, standardPort, 1, math.MaxUint16)
	if port == 0 && !s.has(portField) {
		s.fault(portField, "must be set")
	}
	s.checkHost(hostField, strings.Trim(host, "[]"))
	return net.JoinHostPort(strings.Trim(host, "[]"), strconv.FormatInt(port, 10))
}

var hostForm = regexp.MustCompile(`^[A-Za-z0-9_.-]+$`)

// checkHost says beforehand what the guard on addresses would say at every dial.
func (s *settings) checkHost(name, host string) {
	switch address, err := netip.ParseAddr(host); {
	case strings.EqualFold(host, "localhost") || err == nil && cidr.Forbidden(address):
		s.fault(name, "must not be the proxy's own machine, or a link-local or metadata address")
	case err != nil && !hostForm.MatchString(host):
		s.fault(name, "must be a host name or an IP address, without a port")
	}
}

// url checks an http or https URL. It never returns nil.
func (s *settings) url(name, text string) *url.URL {
	parsed, err := url.Parse(strings.TrimSpace(text))
	if err != nil || parsed.Scheme != "http" && parsed.Scheme != "https" || parsed.Hostname() == "" {
		s.fault(name, "must be an http or https URL")
		return &url.URL{}
	}
	parsed.RawQuery = routing.EscapeURL(parsed.RawQuery)
	return parsed
}

// serverURL is url for a server that the proxy itself will call.
func (s *settings) serverURL(name, text string) *url.URL {
	parsed := s.url(name, text)
	if parsed.Host != "" {
		s.checkHost(name, parsed.Hostname())
	}
	return parsed
}
