// Package wanted reads Ingresses, Services and their classes into members: what each object
// asks of its load balancer, and what is wrong with it. It does not call AWS.
package wanted
