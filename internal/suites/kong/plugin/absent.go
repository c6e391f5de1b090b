package plugin

const (
	inTheApplication = "move its logic into the application, or behind an auth-url"
	throughAGateway  = "send the route to an AI gateway's Service"
	byAService       = "call the function from a Service in the cluster"
)

// remedies name what comes nearest to plugins that the built-in proxy does not have.
var remedies = map[string]string{
	"pre-function": inTheApplication, "post-function": inTheApplication,
	"ai-proxy": throughAGateway, "ai-prompt-decorator": throughAGateway, "ai-prompt-guard": throughAGateway, "ai-prompt-template": throughAGateway,
	"ai-request-transformer": throughAGateway, "ai-response-transformer": throughAGateway,
	"aws-lambda": byAService, "azure-functions": byAService,
	"oauth2":       "issue tokens from an identity provider and check them with openid-connect",
	"acme":         "obtain certificates with cert-manager",
	"grpc-gateway": "use grpc-web, or run grpc-gateway beside the backend",
	"loggly":       "send entries to Loggly's HTTP endpoint with http-log",
	"mtls-auth":    "check client certificates with the auth-tls-secret annotation",

	"rate-limiting-advanced": "use rate-limiting", "proxy-cache-advanced": "use proxy-cache", "ldap-auth-advanced": "use ldap-auth",
	"request-transformer-advanced": "use request-transformer", "response-transformer-advanced": "use response-transformer",
	"key-auth-enc": "use key-auth", "statsd-advanced": "use statsd",
}
