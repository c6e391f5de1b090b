// Package configmap lists the keys of ingress-nginx's ConfigMap, and parses them into a [Config].
package configmap
