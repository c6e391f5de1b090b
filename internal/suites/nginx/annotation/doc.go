// Package annotation lists ingress-nginx's annotations, and parses their values into [Settings].
package annotation
