package manager

import (
	"errors"
	"slices"

	"github.com/signalbox-dev/signalbox/pkg/provision"
	"github.com/signalbox-dev/signalbox/pkg/suite"
)

// provisionPart is the settings of every suite that makes remote resources.
type provisionPart struct{ provision.Settings }

func (p *provisionPart) bindFlags(o *options) {
	fs, defaults := o.group("Remote resources"), provision.Defaults()
	fs.DurationVar(&p.DriftPeriod, "drift-period", defaults.DriftPeriod, "How often remote resources are checked for edits, and orphans are looked for.")
	fs.DurationVar(&p.OrphanGrace, "orphan-grace", defaults.OrphanGrace, "How long a remote resource must have had no object before it is deleted.")
	fs.IntVar(&p.OrphanLimit, "orphan-limit", defaults.OrphanLimit, "The most orphans of one kind that are deleted in one drift period.")
	fs.BoolVar(&p.KeepOrphans, "keep-orphans", false, "Log orphans and do not delete them.")
	fs.BoolVar(&p.DryRun, "dry-run", false, "Report what the alb suite would change, and write nothing but Events.")
}

func (p *provisionPart) prepare(w *wiring) error {
	switch {
	case p.DriftPeriod <= 0 || p.OrphanGrace <= 0:
		return errors.New("--drift-period and --orphan-grace must be above zero")
	case p.OrphanLimit < 1:
		return errors.New("--orphan-limit must be at least 1; to delete no orphan, use --keep-orphans")
	case p.DryRun && !slices.Equal(w.suites, []string{"alb"}):
		return errors.New("--dry-run needs --suites=alb, since the other suites would still write")
	}
	return nil
}

func (p *provisionPart) provide(w *wiring) error {
	suite.Provide(w.rt, p.Settings)
	return nil
}
