// Package ingressgroup decides which namespace owns an IngressGroup, and which Ingresses may be in it.
package ingressgroup
