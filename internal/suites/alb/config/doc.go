// Package config has the suite's settings, and the names and tags that follow from them.
package config
