package limit

import "time"

// Period is a unit of the UTC calendar.
type Period int

// The periods, shortest first.
const (
	Second Period = iota
	Minute
	Hour
	Day
	Month
	Year
	periods
)

// Counts has a number for each Period.
type Counts [periods]int64

// End is when the period that holds now is over.
func (p Period) End(now time.Time) time.Time {
	now = now.UTC()
	switch p {
	case Year:
		return time.Date(now.Year()+1, time.January, 1, 0, 0, 0, 0, time.UTC)
	case Month:
		return time.Date(now.Year(), now.Month()+1, 1, 0, 0, 0, 0, time.UTC)
	default:
		length := [...]time.Duration{time.Second, time.Minute, time.Hour, 24 * time.Hour}[p]
		return now.Truncate(length).Add(length)
	}
}

// Windows count requests in fixed periods.
type Windows struct {
	usage store[struct{ ends, used Counts }]
}

// Take implements [Counter].
func (w *Windows) Take(u Usage) (left Counts, ok bool, err error) {
	usage, lock := w.usage.lock(u.Namespace, KeyOf(u.Caller))
	defer lock.Unlock()
	for period, limit := range u.Limits {
		if limit > 0 && u.Now.Unix() >= usage.ends[period] {
			usage.ends[period], usage.used[period] = Period(period).End(u.Now).Unix(), 0
		}
	}
	left, ok = u.settle(&usage.used)
	return left, ok, nil
}
