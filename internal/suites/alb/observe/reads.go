package observe

import (
	"context"
	"slices"
	"strings"

	"github.com/signalbox-dev/signalbox/internal/suites/alb/lists"
	"github.com/signalbox-dev/signalbox/internal/suites/alb/naming"
	"github.com/signalbox-dev/signalbox/internal/suites/alb/pass"
	"github.com/signalbox-dev/signalbox/internal/suites/alb/stack"
)

// Reads is what earlier passes have read. Their changes are made in its maps too.
type Reads struct {
	// indexed is true once the index has been asked for the stack's ARNs.
	indexed          bool
	tags, attributes pass.Recent[map[string]string]
	// Certificates has the status of those that are issued, and ExternalGroups has ARNs.
	Certificates, ExternalGroups pass.Recent[string]
}

func (o *Observer) recallTags(ctx context.Context, resources []*stack.Resource) error {
	var unknown []*stack.Resource
	for _, r := range resources {
		tags, known := o.Reads.tags.Recall(o.Pass, r.ARN)
		r.Tags = tags
		if !known {
			unknown = append(unknown, r)
		}
	}
	if err := o.Finder.ReadTags(ctx, unknown...); err != nil {
		return err
	}
	for _, r := range unknown {
		o.NoteTags(r)
	}
	return nil
}

// NoteTags keeps a resource's tags for later passes to recall.
func (o *Observer) NoteTags(r *stack.Resource) {
	if !pass.IsPlanned(r.ARN) {
		o.Reads.tags.Put(r.ARN, r.Tags)
	}
}

// RecallAttributes reads a resource's attributes only if some are wanted, or have to be put back.
func (o *Observer) RecallAttributes(r *stack.Resource, want map[string]string, readInto func(map[string]string) error) (map[string]string, error) {
	noted := slices.ContainsFunc(lists.SortedKeys(r.Tags), func(key string) bool { return strings.HasPrefix(key, naming.TagAttribute) })
	needed := noted || len(want) > 0
	if !needed || pass.IsPlanned(r.ARN) {
		return map[string]string{}, nil
	}
	if have, ok := o.Reads.attributes.Recall(o.Pass, r.ARN); ok {
		return have, nil
	}
	have := map[string]string{}
	o.Reads.attributes.Put(r.ARN, have)
	return have, readInto(have)
}

// DropOldest has the next pass repeat the few reads that were made longest ago.
func (r *Reads) DropOldest() {
	r.tags.DropOldest(arnsPerCall)
	r.attributes.DropOldest(pass.Rereads)
	r.Certificates.DropOldest(pass.Rereads)
	r.ExternalGroups.DropOldest(pass.Rereads)
}
