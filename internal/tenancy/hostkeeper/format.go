package hostkeeper

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"github.com/signalbox-dev/signalbox/internal/routing"
	"github.com/signalbox-dev/signalbox/internal/routing/routetable"
)

// A record is one line: the host, its namespace, and any of these words.
const (
	wordClusterLocal = "cluster-local"
	wordDeep         = "deep"
	wordInherited    = "inherited"
	wordUntil        = "until="
)

// maxBytes stays under the API server's limit of 256 KiB for all of an object's annotations.
const maxBytes = 250 << 10

func line(record routetable.HostRecord) string {
	words := []string{record.Host, record.Namespace}
	if record.Scope == routing.ClusterLocal {
		words = append(words, wordClusterLocal)
	}
	if record.Deep {
		words = append(words, wordDeep)
	}
	if record.Inherited {
		words = append(words, wordInherited)
	}
	if record.HeldUntil != 0 {
		words = append(words, wordUntil+time.Unix(record.HeldUntil, 0).UTC().Format(time.RFC3339))
	}
	return strings.Join(words, " ") + "\n"
}

// decode skips what it does not know, which a later release may have written.
func decode(text string) (records []routetable.HostRecord) {
	for one := range strings.Lines(text) {
		words := strings.Fields(one)
		if len(words) < 2 {
			continue
		}
		// Cloned, or each record would keep the whole text in memory.
		record := routetable.HostRecord{Host: strings.Clone(words[0]), Namespace: strings.Clone(words[1])}
		for _, word := range words[2:] {
			switch {
			case word == wordClusterLocal:
				record.Scope = routing.ClusterLocal
			case word == wordDeep:
				record.Deep = true
			case word == wordInherited:
				record.Inherited = true
			case strings.HasPrefix(word, wordUntil):
				if until, err := time.Parse(time.RFC3339, word[len(wordUntil):]); err == nil {
					record.HeldUntil = until.Unix()
				}
			}
		}
		records = append(records, record)
	}
	return records
}

// encode gives the same text on every replica. Where the records do not fit, every namespace gets
// an equal share of the room, so that none can push out another's hosts.
func encode(records []routetable.HostRecord) (text string, leftOut int) {
	type entry struct {
		line, namespace string
		// inherited records go first, since any namespace can cause them in the owner's name.
		inherited bool
		// used is the room that the namespace takes, up to and with this entry.
		used int
	}
	var entries []entry
	for _, record := range records {
		// An alias is a user's text, and must not be able to add a line or a word.
		if fields := strings.Fields(record.Host); len(fields) == 1 && fields[0] == record.Host {
			entries = append(entries, entry{line: line(record), namespace: record.Namespace, inherited: record.Inherited})
		}
	}
	byLine := func(a, b entry) int { return cmp.Compare(a.line, b.line) }
	slices.SortFunc(entries, byLine)
	used := map[string]int{}
	for i := range entries {
		e := &entries[i]
		if e.inherited {
			e.used = maxBytes
			continue
		}
		used[e.namespace] += len(e.line)
		e.used = used[e.namespace]
	}
	slices.SortStableFunc(entries, func(a, b entry) int { return cmp.Compare(a.used, b.used) })

	var lines []string
	size := 0
	for _, e := range entries {
		size += len(e.line)
		if size > maxBytes {
			break
		}
		lines = append(lines, e.line)
	}
	slices.Sort(lines)
	return strings.Join(lines, ""), len(entries) - len(lines)
}
