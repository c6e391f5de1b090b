// Package naming has the tags and names by which resources in AWS are recognised. They are stored formats.
package naming
