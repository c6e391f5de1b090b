package block

import (
	"cmp"
	"slices"

	"github.com/signalbox-dev/signalbox/internal/routing"
	"github.com/signalbox-dev/signalbox/internal/routing/filterspec"
)

// Response say what becomes of a response.
type Response struct {
	// Set are the rules of more_set_headers, which add up over the levels, and Added those of add_header.
	Set   []filterspec.HeaderRule
	Added Inherited[filterspec.HeaderRule]

	Hidden, Passed                        Inherited[string]
	Redirects, CookieDomains, CookiePaths Inherited[filterspec.Substitution]
	CookieFlags                           Inherited[filterspec.CookieFlags]

	Expires              *filterspec.Expires
	Charset, DefaultType string
	Relative             bool
	Rate                 filterspec.LimitRate

	Replacements                 Inherited[filterspec.TextPair]
	ReplaceTypes                 []string
	ReplaceAll, KeepLastModified bool
	Compression
}

// ResponseFilters are listed so that the backend's own headers are edited first, and compression comes last.
func (b *Block) ResponseFilters() []routing.Filter {
	r := &b.Response
	var filters []routing.Filter
	if r.Rate.BytesPerSecond > 0 {
		filters = append(filters, new(r.Rate))
	}
	if compress := r.filter(); compress != nil {
		filters = append(filters, compress)
	}
	if r.Charset != "" {
		filters = append(filters, &filterspec.Charset{Name: r.Charset})
	}
	if len(r.Replacements.Entries) > 0 {
		filters = append(filters, &filterspec.ReplaceText{
			Pairs: r.Replacements.Entries, Types: append([]string{"text/html"}, r.ReplaceTypes...), Once: !r.ReplaceAll, KeepLastModified: r.KeepLastModified,
		})
	}
	if len(r.Added.Entries) > 0 {
		filters = append(filters, &filterspec.EditHeaders{Rules: r.Added.Entries})
	}
	if r.Expires != nil {
		filters = append(filters, r.Expires)
	}
	if len(r.Set) > 0 {
		filters = append(filters, &filterspec.EditHeaders{Rules: r.Set})
	}
	filters = append(filters, b.Filters[PhaseResponse]...)
	if backend := r.backendHeaders(); backend != nil {
		filters = append(filters, backend)
	}
	if len(b.ErrorPages.Entries) > 0 {
		filters = append(filters, &filterspec.InterceptErrors{Pages: b.ErrorPages.Entries, FromBackend: b.Intercept})
	}
	return filters
}

func (r *Response) backendHeaders() *filterspec.BackendHeaders {
	if len(r.Hidden.Entries)+len(r.Redirects.Entries)+len(r.CookieDomains.Entries)+len(r.CookiePaths.Entries)+len(r.CookieFlags.Entries) == 0 {
		return nil
	}
	return &filterspec.BackendHeaders{
		Hide:      slices.DeleteFunc(slices.Clone(r.Hidden.Entries), func(name string) bool { return slices.Contains(r.Passed.Entries, name) }),
		Redirects: r.Redirects.Entries, CookieDomains: r.CookieDomains.Entries, CookiePaths: r.CookiePaths.Entries, CookieFlags: r.CookieFlags.Entries,
	}
}

type Compression struct {
	Gzip, Brotli Encoding
	Vary         bool
	NotFor       *routing.Expression
}

func (c *Compression) filter() *filterspec.Compress {
	if !c.Gzip.On && !c.Brotli.On {
		return nil
	}
	return &filterspec.Compress{Gzip: c.Gzip.encoding(1), Brotli: c.Brotli.encoding(6), Vary: c.Vary, NotFor: c.NotFor}
}

// Encoding leave a field zero for nginx's default.
type Encoding struct {
	On        bool
	Level     int
	MinLength int64
	Types     []string
}

func (e *Encoding) encoding(level int) *filterspec.Encoding {
	if !e.On {
		return nil
	}
	return &filterspec.Encoding{Level: cmp.Or(e.Level, level), MinLength: cmp.Or(e.MinLength, 20), Types: append([]string{"text/html"}, e.Types...)}
}
