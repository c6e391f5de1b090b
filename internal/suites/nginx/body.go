package nginx

import (
	"cmp"
	"strings"

	"github.com/signalbox-dev/signalbox/internal/routing"
	"github.com/signalbox-dev/signalbox/internal/routing/filterspec"
)

// encodingSettings leave a field zero for nginx's default.
type encodingSettings struct {
	on        bool
	level     int
	minLength int64
	types     []string
}

func (e *encodingSettings) encoding(level int) *filterspec.Encoding {
	if !e.on {
		return nil
	}
	return &filterspec.Encoding{Level: cmp.Or(e.level, level), MinLength: cmp.Or(e.minLength, 20), Types: append([]string{"text/html"}, e.types...)}
}

type compressionSettings struct {
	gzip, brotli encodingSettings
	vary         bool
	notFor       *routing.Expression
}

func (c *compressionSettings) compression() *filterspec.Compress {
	if !c.gzip.on && !c.brotli.on {
		return nil
	}
	return &filterspec.Compress{Gzip: c.gzip.encoding(1), Brotli: c.brotli.encoding(6), Vary: c.vary, NotFor: c.notFor}
}

func mediaTypes(text string) ([]string, error) { return strings.Fields(strings.ToLower(text)), nil }

func declareTypes(name string, place func(*responseSettings) *[]string) bool {
	return declare(name, anyLevel, 1, many, func(b *block, args []string) (err error) {
		*place(&b.response), err = mediaTypes(strings.Join(args, " "))
		return err
	})
}

func declareEncoding(name string, mostLevel int, place func(*responseSettings) *encodingSettings) bool {
	value(name, anyLevelIf, onOff, func(b *block) *bool { return &place(&b.response).on })
	value(name+"_comp_level", anyLevel, between(1, mostLevel), func(b *block) *int { return &place(&b.response).level })
	value(name+"_min_length", anyLevel, size, func(b *block) *int64 { return &place(&b.response).minLength })
	return declareTypes(name+"_types", func(r *responseSettings) *[]string { return &place(r).types })
}

func browsers(text string) (*routing.Expression, error) {
	if text == "msie6" {
		text = `MSIE [4-6]\.`
	}
	return expression(text, true)
}

var (
	_ = declareEncoding("gzip", 9, func(r *responseSettings) *encodingSettings { return &r.gzip })
	_ = declareEncoding("brotli", 11, func(r *responseSettings) *encodingSettings { return &r.brotli })
	_ = value("gzip_vary", anyLevel, onOff, func(b *block) *bool { return &b.response.vary })
	_ = value("gzip_disable", anyLevel, browsers, func(b *block) **routing.Expression { return &b.response.notFor })

	_ = declare("sub_filter", anyLevel, 2, 2, func(b *block, args []string) (err error) {
		var pair filterspec.TextPair
		if pair.From, err = b.text(args[0]); err == nil {
			pair.To, err = b.text(args[1])
		}
		b.response.replacements.add(b, pair)
		return err
	})
	_ = declareTypes("sub_filter_types", func(r *responseSettings) *[]string { return &r.replaceTypes })
	_ = value("sub_filter_once", anyLevel, offOn, func(b *block) *bool { return &b.response.replaceAll })
	_ = value("sub_filter_last_modified", anyLevel, onOff, func(b *block) *bool { return &b.response.keepLastModified })
)
