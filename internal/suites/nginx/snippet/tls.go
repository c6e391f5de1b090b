package snippet

import (
	"errors"
	"slices"
	"strings"

	"github.com/signalbox-dev/signalbox/internal/suites/nginx/block"
	"github.com/signalbox-dev/signalbox/internal/suites/nginx/parse"
)

var (
	_ = declareValue("proxy_ssl_verify grpc_ssl_verify", anyLevel|inAuth, parse.OnOff, func(b *block.Block) *bool { return &b.Backend.Verify })
	_ = declareValue("proxy_ssl_server_name grpc_ssl_server_name", anyLevel|inAuth, parse.OnOff, func(b *block.Block) *bool { return &b.Backend.SendSNI })
	_ = declareValue("proxy_ssl_verify_depth grpc_ssl_verify_depth", anyLevel|inAuth, parse.Between(0, 100), func(b *block.Block) *int { return &b.Backend.VerifyDepth })
	_ = declareValue("proxy_ssl_ciphers grpc_ssl_ciphers", anyLevel|inAuth, parse.BackendCipherSuites, func(b *block.Block) *[]uint16 { return &b.Backend.Ciphers })
	_ = declare("proxy_ssl_protocols grpc_ssl_protocols", anyLevel|inAuth, 1, many, joined(parse.TLSVersions, func(b *block.Block) *[]uint16 { return &b.Backend.Versions }))
	_ = declareValue("proxy_ssl_name grpc_ssl_name", anyLevel|inAuth, parse.BackendName, func(b *block.Block) *string { return &b.Backend.ServerName })
	// Without a Secret, the proxy's own CAs verify.
	_ = declare("proxy_ssl_trusted_certificate grpc_ssl_trusted_certificate", anyLevel|inAuth, 1, 1, func(_ *block.Block, args []string) error {
		if !slices.Contains(systemBundles, args[0]) {
			return errFile
		}
		return nil
	})
	_ = declare("ssl_verify_client", InHTTP|InServer, 1, 1, func(_ *block.Block, args []string) error {
		if args[0] != "off" {
			return errors.New("needs a file of authorities; use the annotation auth-tls-secret")
		}
		return nil
	})
	_ = declare("ssl_protocols", InHTTP|InServer, 1, many, joined(parse.TLSVersions, func(b *block.Block) *[]uint16 { return &b.ServerTLS.Versions }))
	_ = declareValue("ssl_ciphers", InHTTP|InServer, parse.CipherSuites, func(b *block.Block) *[]uint16 { return &b.ServerTLS.Ciphers })
)

// systemBundles are where ingress-nginx's image keeps the public CAs.
var systemBundles = []string{"/etc/ssl/certs/ca-certificates.crt", "/etc/ssl/cert.pem"}

func joined[V any](parser func(string) (V, error), place func(*block.Block) *V) func(*block.Block, []string) error {
	return func(b *block.Block, args []string) (err error) {
		text := strings.Join(args, " ")
		*place(b), err = parser(text)
		if err != nil {
			return parse.BadArgument(text, err)
		}
		return nil
	}
}
