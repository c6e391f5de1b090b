// Package steps is the stage between matching and the backend. A step is built once, from its settings in package filterspec.
//
// This package has what steps are built with. The steps themselves are in the packages below it, by job:
//
//	access        who may pass: addresses, passwords, keys, tokens, certificates
//	signin        sessions in cookies, and OpenID Connect
//	firewall      ModSecurity's rules
//	ratelimit     requests and connections for each caller
//	forwarded     the headers that tell a backend who is calling
//	scripting     nginx's scripts, locations and internal redirects
//	requestedit   a request's headers, target and buffering
//	responseedit  a response's headers and body, and error pages
//	transform     Kong's transformers, and gRPC-Web
//	cors          CORS, as each product does it
//	direct        answers and copies that need no backend of the route's
//	caching       stored responses
//	telemetry     logs, metrics and traces for collectors
//
// Package payload reads forms and JSON for them, package extauthz has the messages of Envoy's authorization protocol, and
// package plugins chooses among the steps of Kong's plugins.
package steps
