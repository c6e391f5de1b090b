package plugin

import (
	"math"
	"mime"
	"net/http"
	"strings"
	"time"

	"github.com/signalbox-dev/signalbox/internal/routing"
	"github.com/signalbox-dev/signalbox/internal/routing/filterspec"
)

var _ = define(proxyCache, routing.PluginKind{Name: "proxy-cache", Priority: 100})

func proxyCache(s *settings) routing.Filter {
	f := &filterspec.ProxyCache{
		ID:       s.ref,
		Methods:  s.listOf("request_method", []string{http.MethodHead, http.MethodGet, http.MethodPost, http.MethodPatch, http.MethodPut}, http.MethodGet, http.MethodHead),
		Statuses: read(s, "response_code", []int{http.StatusOK, http.StatusMovedPermanently, http.StatusNotFound}, "a list of statuses"),
		TTL:      time.Duration(s.number("cache_ttl", 300, 1, math.MaxInt32)) * time.Second, StoreFor: s.seconds("storage_ttl", 0),
		Directives: s.flag("cache_control", false), IgnoreCase: s.flag("ignore_uri_case", false),
		Params: s.list("vary_query_params"), Headers: s.headerNames("vary_headers"),
	}
	s.oneOf("strategy", "memory")
	s.object("memory").ignore("dictionary_name")
	s.each("content_type", s.list("content_type", "text/plain", "application/json"), "a media type", func(text string) bool {
		name, parameters, err := mime.ParseMediaType(strings.ToLower(text))
		f.ContentTypes = append(f.ContentTypes, filterspec.MediaType{Name: name, Parameters: parameters})
		return err == nil
	})
	told := s.object("response_headers")
	for _, name := range []string{"age", "X-Cache-Status", "X-Cache-Key"} {
		if told.flag(name, true) {
			f.Tell = append(f.Tell, http.CanonicalHeaderKey(name))
		}
	}
	return f
}
