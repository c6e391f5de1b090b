package snippet

import (
	"strings"

	"github.com/signalbox-dev/signalbox/internal/routing"
	"github.com/signalbox-dev/signalbox/internal/routing/filterspec"
	"github.com/signalbox-dev/signalbox/internal/suites/nginx/block"
	"github.com/signalbox-dev/signalbox/internal/suites/nginx/parse"
)

func declareTypes(name string, place func(*block.Response) *[]string) bool {
	return declare(name, anyLevel, 1, many, func(b *block.Block, args []string) (err error) {
		*place(&b.Response), err = parse.MediaTypes(strings.Join(args, " "))
		return err
	})
}

func declareEncoding(name string, mostLevel int, place func(*block.Response) *block.Encoding) bool {
	declareValue(name, anyLevelIf, parse.OnOff, func(b *block.Block) *bool { return &place(&b.Response).On })
	declareValue(name+"_comp_level", anyLevel, parse.Between(1, mostLevel), func(b *block.Block) *int { return &place(&b.Response).Level })
	declareValue(name+"_min_length", anyLevel, parse.Size, func(b *block.Block) *int64 { return &place(&b.Response).MinLength })
	return declareTypes(name+"_types", func(r *block.Response) *[]string { return &place(r).Types })
}

var (
	_ = declareEncoding("gzip", 9, func(r *block.Response) *block.Encoding { return &r.Gzip })
	_ = declareEncoding("brotli", 11, func(r *block.Response) *block.Encoding { return &r.Brotli })
	_ = declareValue("gzip_vary", anyLevel, parse.OnOff, func(b *block.Block) *bool { return &b.Response.Vary })
	_ = declareValue("gzip_disable", anyLevel, parse.Browsers, func(b *block.Block) **routing.Expression { return &b.Response.NotFor })

	_ = declare("sub_filter", anyLevel, 2, 2, func(b *block.Block, args []string) (err error) {
		var pair filterspec.TextPair
		pair.From, err = b.Variables.Text(args[0])
		if err != nil {
			return err
		}
		pair.To, err = b.Variables.Text(args[1])
		b.Response.Replacements.Add(b, pair)
		return err
	})
	_ = declareTypes("sub_filter_types", func(r *block.Response) *[]string { return &r.ReplaceTypes })
	_ = declareValue("sub_filter_once", anyLevel, parse.OffOn, func(b *block.Block) *bool { return &b.Response.ReplaceAll })
	_ = declareValue("sub_filter_last_modified", anyLevel, parse.OnOff, func(b *block.Block) *bool { return &b.Response.KeepLastModified })
)
