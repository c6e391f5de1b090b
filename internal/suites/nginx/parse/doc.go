// Package parse reads the values of annotations, keys and directives.
// Each error completes the words "the value ...", and says what is valid.
package parse
