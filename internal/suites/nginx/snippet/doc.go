// Package snippet applies nginx's directives to a block. The file that declares a directive also carries it out.
package snippet
