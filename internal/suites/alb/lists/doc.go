// Package lists has small functions that give slices and maps' keys a stable order or take elements out.
package lists
