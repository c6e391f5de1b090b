// Package variable turns text with nginx's variables into templates, and knows those that snippets and maps declare.
package variable
