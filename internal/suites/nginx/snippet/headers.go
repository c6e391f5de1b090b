package snippet

import (
	"errors"
	"net/http"
	"slices"
	"strconv"
	"strings"

	"github.com/signalbox-dev/signalbox/internal/routing/filterspec"
	"github.com/signalbox-dev/signalbox/internal/suites/nginx/block"
	"github.com/signalbox-dev/signalbox/internal/suites/nginx/parse"
)

var (
	_ = declare("proxy_set_header grpc_set_header", anyLevel|inAuth, 2, 2, func(b *block.Block, args []string) error { return SetProxyHeader(b, args[0], args[1]) })
	_ = declareMoreHeaders("set")
	_ = declareMoreHeaders("clear")
	_ = declare("add_header", anyLevelIf, 2, 3, addHeader)
	_ = declare("expires", anyLevelIf, 1, 2, expires)
	_ = declareHeaderList("proxy_hide_header grpc_hide_header fastcgi_hide_header", func(r *block.Response) *block.Inherited[string] { return &r.Hidden })
	_ = declareHeaderList("proxy_pass_header grpc_pass_header", func(r *block.Response) *block.Inherited[string] { return &r.Passed })
	_ = declareSubstitution("proxy_redirect", func(r *block.Response) *block.Inherited[filterspec.Substitution] { return &r.Redirects })
	_ = declareSubstitution("proxy_cookie_domain", func(r *block.Response) *block.Inherited[filterspec.Substitution] { return &r.CookieDomains })
	_ = declareSubstitution("proxy_cookie_path", func(r *block.Response) *block.Inherited[filterspec.Substitution] { return &r.CookiePaths })
	_ = declare("proxy_cookie_flags", anyLevel, 1, many, cookieFlags)
	_ = declare("error_page", anyLevelIf, 2, many, errorPage)
	_ = declareValue("proxy_intercept_errors grpc_intercept_errors fastcgi_intercept_errors", anyLevel|inAuth, parse.OnOff, func(b *block.Block) *bool { return &b.Intercept })
	_ = declareValue("default_type", anyLevel, parse.Line, func(b *block.Block) *string { return &b.Response.DefaultType })
	_ = declareValue("charset", anyLevelIf, charsetName, func(b *block.Block) *string { return &b.Response.Charset })
	_ = declareValue("absolute_redirect", anyLevel, parse.OffOn, func(b *block.Block) *bool { return &b.Response.Relative })
	_ = declareValue("limit_rate", anyLevelIf, parse.Size, func(b *block.Block) *int64 { return &b.Response.Rate.BytesPerSecond })
	_ = declareValue("limit_rate_after", anyLevelIf, parse.Size, func(b *block.Block) *int64 { return &b.Response.Rate.After })
)

// framing headers belong to the connection, which the proxy alone frames.
var framing = []string{"Connection", "Content-Length", "Keep-Alive", "Te", "Transfer-Encoding", "Upgrade"}

// successful are the statuses that add_header applies to without always.
var successful = []int{
	http.StatusOK, http.StatusCreated, http.StatusNoContent, http.StatusPartialContent, http.StatusMovedPermanently,
	http.StatusFound, http.StatusSeeOther, http.StatusNotModified, http.StatusTemporaryRedirect, http.StatusPermanentRedirect,
}

// ReadHeader reads a name and a value with variables.
func ReadHeader(b *block.Block, name, text string) (header filterspec.HeaderTemplate, err error) {
	header.Name, err = parse.HeaderName(name)
	if err != nil {
		return header, parse.BadArgument(name, err)
	}
	header.Value, err = b.Variables.Text(text)
	return header, err
}

// SetProxyHeader does what proxy_set_header does.
func SetProxyHeader(b *block.Block, name, text string) error {
	header, err := ReadHeader(b, name, text)
	b.ProxyHeaders.Add(b)
	if err != nil || slices.Contains(framing, header.Name) {
		return err
	}
	again := slices.ContainsFunc(b.ProxyHeaders.Entries, func(h filterspec.HeaderTemplate) bool { return h.Name == header.Name })
	setByIngressNginx := b.OwnLocation == b && slices.Contains(b.AlreadySet, header.Name)
	header.Append = header.Name != "Host" && (again || setByIngressNginx)
	b.ProxyHeaders.Add(b, header)
	return nil
}

// moreHeaders reads the arguments of the more_*_headers family. Its verb is "set" or "clear".
func moreHeaders(b *block.Block, verb string, args []string) (rules []filterspec.HeaderRule, err error) {
	var model filterspec.HeaderRule
	var written []string
	for i := 0; i < len(args); i++ {
		switch option := args[i]; {
		case option == "-a":
			model.Append = true
		case !strings.HasPrefix(option, "-"):
			written = append(written, option)
		case (option != "-s" && option != "-t") || i+1 == len(args):
			return nil, parse.BadArgument(option, errors.New("is not -s or -t with a list"))
		case option == "-t":
			i++
			model.Types = append(model.Types, strings.Fields(strings.ToLower(args[i]))...)
		default:
			i++
			for word := range strings.FieldsSeq(args[i]) {
				status, err := strconv.Atoi(word)
				if err != nil {
					return nil, parse.BadArgument(word, errors.New("is not a status"))
				}
				model.Statuses = append(model.Statuses, status)
			}
		}
	}
	for _, text := range written {
		name, value, _ := strings.Cut(text, ":")
		if verb == "clear" {
			value = ""
		}
		rule := model
		rule.HeaderTemplate, err = ReadHeader(b, strings.TrimSpace(name), strings.TrimLeft(value, " \t"))
		if err != nil {
			return nil, err
		}
		rule.Append = model.Append
		if !slices.Contains(framing, rule.Name) {
			rules = append(rules, rule)
		}
	}
	return rules, nil
}

func declareMoreHeaders(verb string) bool {
	declare("more_"+verb+"_headers", anyLevelIf, 1, many, func(b *block.Block, args []string) error {
		rules, err := moreHeaders(b, verb, args)
		b.Response.Set = append(slices.Clip(b.Response.Set), rules...)
		return err
	})
	return declare("more_"+verb+"_input_headers", anyLevel|inAuth, 1, many, func(b *block.Block, args []string) error {
		rules, err := moreHeaders(b, verb, args)
		for _, rule := range rules {
			if len(rule.Statuses)+len(rule.Types) > 0 {
				return errors.New("is not supported with options")
			}
			b.InputHeaders = append(slices.Clip(b.InputHeaders), rule.HeaderTemplate)
		}
		return err
	})
}

func declareHeaderList(names string, place func(*block.Response) *block.Inherited[string]) bool {
	return declare(names, anyLevel|inAuth, 1, 1, func(b *block.Block, args []string) error {
		name, err := parse.HeaderName(args[0])
		if err != nil {
			return parse.BadArgument(args[0], err)
		}
		place(&b.Response).Add(b, name)
		return nil
	})
}

func declareSubstitution(name string, place func(*block.Response) *block.Inherited[filterspec.Substitution]) bool {
	return declare(name, anyLevel, 1, 2, func(b *block.Block, args []string) (err error) {
		list := place(&b.Response)
		if len(args) == 1 {
			list.Reset(b)
			if args[0] != "off" && args[0] != "default" {
				return errors.New("needs off, or a text and what replaces it")
			}
			return nil
		}
		var rule filterspec.Substitution
		operator, text := parse.CutOperator(args[0])
		switch {
		case operator == "":
			rule.From, err = b.Variables.Text(text)
		case name == "proxy_cookie_domain":
			rule.Pattern, err = parse.CaselessExpression(text)
		default:
			rule.Pattern, err = parse.ExpressionAfter(operator, text)
		}
		if err == nil {
			rule.To, err = b.Variables.Text(args[1])
		}
		list.Add(b, rule)
		return err
	})
}

var cookieAttributes = map[string]string{
	"secure": "Secure", "httponly": "HttpOnly", "samesite=strict": "SameSite=Strict", "samesite=lax": "SameSite=Lax", "samesite=none": "SameSite=None", "samesite": "SameSite",
}

func cookieFlags(b *block.Block, args []string) (err error) {
	if len(args) == 1 && args[0] == "off" {
		b.Response.CookieFlags.Reset(b)
		return nil
	}
	flags := filterspec.CookieFlags{Name: args[0]}
	if pattern, ok := strings.CutPrefix(args[0], "~"); ok {
		flags.Pattern, err = parse.CaselessExpression(pattern)
	}
	for _, word := range args[1:] {
		name, remove := strings.CutPrefix(strings.ToLower(word), "no")
		switch attribute := cookieAttributes[name]; {
		case attribute == "":
			return parse.BadArgument(word, errors.New("is not a cookie's flag"))
		case remove:
			flags.Remove = append(flags.Remove, attribute)
		default:
			flags.Add = append(flags.Add, attribute)
		}
	}
	b.Response.CookieFlags.Add(b, flags)
	return err
}

func addHeader(b *block.Block, args []string) error {
	header, err := ReadHeader(b, args[0], args[1])
	rule := filterspec.HeaderRule{HeaderTemplate: header, Statuses: successful}
	// nginx keeps these two in fields of their own, and so replaces them.
	rule.Append = header.Name != "Etag" && header.Name != "Last-Modified"
	if len(args) == 3 {
		rule.Statuses = nil
		if args[2] != "always" {
			return parse.BadArgument(args[2], errors.New("is not always"))
		}
	}
	b.Response.Added.Add(b)
	if !slices.Contains(framing, header.Name) {
		b.Response.Added.Add(b, rule)
	}
	return err
}

func expires(b *block.Block, args []string) (err error) {
	text := args[len(args)-1]
	_, isTime := filterspec.ParseNginxTime(strings.TrimLeft(text, "+-@"))
	isWord := text == "off" || text == "epoch" || text == "max"
	if !isTime && !isWord && !strings.Contains(text, "$") {
		return parse.BadArgument(text, errors.New("is not a time, epoch, max or off"))
	}
	b.Response.Expires = nil
	if text != "off" {
		b.Response.Expires = &filterspec.Expires{Modified: len(args) == 2}
		b.Response.Expires.Value, err = b.Variables.Text(text)
	}
	return err
}

func errorPage(b *block.Block, args []string) (err error) {
	page := filterspec.ErrorPage{}
	last := len(args) - 1
	page.Target, err = b.Variables.Text(args[last])
	if err != nil {
		return err
	}
	if status, replaces := strings.CutPrefix(args[last-1], "="); replaces {
		last--
		page.OwnStatus = status == ""
		if !page.OwnStatus {
			page.Status, err = parse.Between(http.StatusOK, 599)(status)
		}
		if err != nil {
			return parse.BadArgument(status, err)
		}
	}
	for _, word := range args[:last] {
		status, err := parse.Between(http.StatusMultipleChoices, 599)(word)
		if err != nil {
			return parse.BadArgument(word, err)
		}
		page.Statuses = append(page.Statuses, status)
	}
	b.ErrorPages.Add(b, page)
	return nil
}

func charsetName(text string) (string, error) {
	if text == "off" {
		return "", nil
	}
	return parse.Token(text)
}
