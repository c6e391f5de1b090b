package htpasswd

import (
	"bytes"
	"crypto/md5"
	"crypto/sha256"
	"crypto/sha512"
	"hash"
)

func digest(newHash func() hash.Hash, parts ...[]byte) []byte {
	h := newHash()
	for _, part := range parts {
		h.Write(part)
	}
	return h.Sum(nil)
}

// fill repeats block up to length.
func fill(block []byte, length int) []byte { return bytes.Repeat(block, length/len(block)+1)[:length] }

// stretch is the loop that MD5-crypt and SHA-crypt share.
func stretch(h hash.Hash, sum, password, salt []byte, rounds int) []byte {
	for round := range rounds {
		first, last := sum, password
		if round%2 == 1 {
			first, last = password, sum
		}
		h.Reset()
		h.Write(first)
		if round%3 != 0 {
			h.Write(salt)
		}
		if round%7 != 0 {
			h.Write(password)
		}
		h.Write(last)
		sum = h.Sum(sum[:0])
	}
	return sum
}

func md5Crypt(password, magic, salt []byte) string {
	parts := [][]byte{password, magic, salt, fill(digest(md5.New, password, salt, password), len(password))}
	for bits := len(password); bits > 0; bits >>= 1 {
		if bits&1 == 1 {
			parts = append(parts, []byte{0})
		} else {
			parts = append(parts, password[:1])
		}
	}
	sum := stretch(md5.New(), digest(md5.New, parts...), password, salt, 1000)
	return encode(sum, []int{0, 6, 12, 1, 7, 13, 2, 8, 14, 3, 9, 15, 4, 10, 5, 11})
}

func shaCrypt(wide bool, password, salt []byte, rounds int) string {
	newHash := sha256.New
	if wide {
		newHash = sha512.New
	}
	alternate := digest(newHash, password, salt, password)
	parts := [][]byte{password, salt, fill(alternate, len(password))}
	for bits := len(password); bits > 0; bits >>= 1 {
		if bits&1 == 1 {
			parts = append(parts, alternate)
		} else {
			parts = append(parts, password)
		}
	}
	sum := digest(newHash, parts...)
	password = fill(digest(newHash, bytes.Repeat(password, len(password))), len(password))
	salt = fill(digest(newHash, bytes.Repeat(salt, 16+int(sum[0]))), len(salt))
	sum = stretch(newHash(), sum, password, salt, rounds)

	// Each group takes a byte from each third of the sum, rotated by one place more than the last group.
	third, turn, tail := 10, 2, []int{31, 30}
	if wide {
		third, turn, tail = 21, 1, []int{63}
	}
	var order []int
	for group := range third {
		for place := range 3 {
			order = append(order, group+third*((place+group*turn)%3))
		}
	}
	return encode(sum, append(order, tail...))
}

// encode is crypt's base 64: groups of three bytes in the given order, lowest bits first.
func encode(sum []byte, order []int) string {
	const alphabet = "./0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz"
	var text []byte
	for len(order) > 0 {
		size, value := min(3, len(order)), 0
		for _, at := range order[:size] {
			value = value<<8 | int(sum[at])
		}
		for range size + 1 {
			text = append(text, alphabet[value&63])
			value >>= 6
		}
		order = order[size:]
	}
	return string(text)
}
