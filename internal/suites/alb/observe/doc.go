// Package observe reads a stack, and the network around it, from AWS. It changes nothing there.
package observe
