// Package nginx carries out ingress-nginx's annotations, in any class, and its defaults and ConfigMap in a class of its own.
//
// This package has the functions that the table names, and applies the settings to an Ingress's routes.
// It reads the cluster; the packages below it read only text. Each of them uses only those before it:
//
//   - conf splits nginx configuration into directives.
//   - parse reads values, such as sizes and expressions.
//   - variable reads text with nginx's variables.
//   - block holds the configuration of a server or location, and turns it into filters.
//   - snippet applies directives to a block.
//   - annotation lists the annotations, and parses them into settings.
//   - configmap does the same for the keys of the controller's ConfigMap.
//
// Package firewall joins ModSecurity's rules, and package reason names the findings.
package nginx
