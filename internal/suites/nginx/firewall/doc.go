// Package firewall joins the ModSecurity rules of the ConfigMap with those of an Ingress.
package firewall
