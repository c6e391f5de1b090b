package apply

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	elb "github.com/aws/aws-sdk-go-v2/service/elasticloadbalancingv2"
	"github.com/aws/aws-sdk-go-v2/service/elasticloadbalancingv2/types"

	"github.com/signalbox-dev/signalbox/internal/suites/alb/cloud"
	"github.com/signalbox-dev/signalbox/internal/suites/alb/lists"
	"github.com/signalbox-dev/signalbox/internal/suites/alb/naming"
	"github.com/signalbox-dev/signalbox/internal/suites/alb/stack"
)

func tagList(tags cloud.Tags) (list []types.Tag) {
	for _, key := range lists.SortedKeys(tags) {
		list = append(list, types.Tag{Key: &key, Value: new(tags[key])})
	}
	return list
}

// retag removes before it adds, since the record of what to remove is itself a tag.
func (a *Applier) retag(ctx context.Context, of string, r *stack.Resource, want cloud.Tags) error {
	add, remove := naming.TagChanges(r.Tags, want)
	if err := a.removeTags(ctx, of, r, remove); err != nil {
		return err
	}
	return a.addTags(ctx, of, r, add)
}

func (a *Applier) addTags(ctx context.Context, of string, r *stack.Resource, tags cloud.Tags) error {
	if len(tags) == 0 {
		return nil
	}
	return a.Change(fmt.Sprintf("set the tags %v of %s", lists.SortedKeys(tags), of), func() error {
		_, err := a.ELB.AddTags(ctx, &elb.AddTagsInput{ResourceArns: []string{r.ARN}, Tags: tagList(tags)})
		if err == nil {
			maps.Copy(r.Tags, tags)
		}
		return err
	})
}

func (a *Applier) removeTags(ctx context.Context, of string, r *stack.Resource, keys []string) error {
	if len(keys) == 0 {
		return nil
	}
	return a.Change(fmt.Sprintf("remove the tags %v of %s", keys, of), func() error {
		_, err := a.ELB.RemoveTags(ctx, &elb.RemoveTagsInput{ResourceArns: []string{r.ARN}, TagKeys: keys})
		if err == nil {
			maps.DeleteFunc(r.Tags, func(key, _ string) bool { return slices.Contains(keys, key) })
		}
		return err
	})
}

// attributeUpdate is the attributes of one resource.
type attributeUpdate struct {
	// of names the resource in messages.
	of         string
	resource   *stack.Resource
	have, want map[string]string
	// restore puts an attribute back as it was, once its annotation is gone.
	restore bool
	set     func(changes map[string]string) error
}

// applyAttributes first notes in a tag what an attribute was before an annotation set it.
func (a *Applier) applyAttributes(ctx context.Context, u attributeUpdate) error {
	changes := maps.Clone(u.want)
	var spentNotes []string
	if u.restore {
		for _, tag := range lists.SortedKeys(u.resource.Tags) {
			key, isNote := strings.CutPrefix(tag, naming.TagAttribute)
			_, stillWanted := u.want[key]
			if !isNote || stillWanted {
				continue
			}
			spentNotes = append(spentNotes, tag)
			// AWS refuses an empty bucket, even with the logs off.
			before := u.resource.Tags[tag]
			if before != "" || !strings.HasSuffix(key, ".s3.bucket") {
				changes[key] = before
			}
		}
	}
	maps.DeleteFunc(changes, func(key, value string) bool { return u.have[key] == value })
	if err := a.addTags(ctx, u.of, u.resource, u.newNotes()); err != nil {
		return err
	}
	if len(changes) > 0 {
		err := a.Change(fmt.Sprintf("set the attributes %v of %s", changes, u.of), func() error { return u.set(changes) })
		if err != nil {
			return err
		}
		if !a.DryRun {
			maps.Copy(u.have, changes)
		}
	}
	return a.removeTags(ctx, u.of, u.resource, spentNotes)
}

// newNotes returns a tag with the present value of each attribute that is about to change for the first time.
func (u attributeUpdate) newNotes() cloud.Tags {
	notes := cloud.Tags{}
	for key, value := range u.want {
		_, noted := u.resource.Tags[naming.TagAttribute+key]
		// The PROXY protocol is always set outright, and so never goes back.
		if noted || key == cloud.ProxyProtocol {
			continue
		}
		before, known := u.have[key]
		if known && before != value && naming.TagText.MatchString(before) {
			notes[naming.TagAttribute+key] = before
		}
	}
	return notes
}
