package message

import "encoding/binary"

// IsValue reports whether text can be a field's value: it has no control character but tabs.
func IsValue(text string) bool {
	const wordSize = 8
	for len(text) >= wordSize && !hasControl(binary.LittleEndian.Uint64([]byte(text[:wordSize]))) {
		text = text[wordSize:]
	}
	for i := range len(text) {
		if isForbidden(text[i]) {
			return false
		}
	}
	return true
}

func isForbidden(c byte) bool { return c < ' ' && c != '\t' || c == 0x7f }

// hasControl looks at eight bytes at once. Subtracting from each sets the top bit of those that were smaller.
func hasControl(word uint64) bool {
	const ones, topBits = 0x0101010101010101, 0x8080808080808080
	belowSpace := (word - ones*' ') &^ word
	zeroIfDelete := word ^ ones*0x7f
	isDelete := (zeroIfDelete - ones) &^ zeroIfDelete
	return (belowSpace|isDelete)&topBits != 0
}

// withoutControls puts a space for each byte that a value cannot hold.
func withoutControls(text string) string {
	cleaned := []byte(text)
	for i, c := range cleaned {
		if isForbidden(c) {
			cleaned[i] = ' '
		}
	}
	return string(cleaned)
}

// TrimSpace removes the spaces and tabs around a value, or around an entry of a list.
func TrimSpace(text string) string {
	for text != "" && (text[0] == ' ' || text[0] == '\t') {
		text = text[1:]
	}
	for text != "" && (text[len(text)-1] == ' ' || text[len(text)-1] == '\t') {
		text = text[:len(text)-1]
	}
	return text
}
