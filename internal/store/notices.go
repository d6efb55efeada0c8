package store

import "slices"

// AddNotice adds a notice for the user to the run's outcome, unless it has that one already. It is saved with
// the run's next write.
func (r *Run) AddNotice(text string) {
	r.noticeMu.Lock()
	defer r.noticeMu.Unlock()
	if !slices.Contains(r.notices, text) {
		r.notices = append(r.notices, text)
	}
}

// Notices returns the run's notices so far, those of earlier generations included.
func (r *Run) Notices() []string {
	r.noticeMu.Lock()
	defer r.noticeMu.Unlock()
	return slices.Clip(r.notices)
}

// saveNotices stores the run's notices in the JSON of its input, which is erased when the session is deleted.
func (tx *tx) saveNotices(r *Run) {
	if notices := r.Notices(); len(notices) > 0 {
		tx.exec(`UPDATE runs SET input = json_set(input, '$.notices', json(?)) WHERE n = ?`, asJSON{notices}, r.n)
	}
}

func (tx *tx) loadNotices(r *Run) {
	tx.check(tx.row(`SELECT coalesce(input -> '$.notices', 'null') FROM runs WHERE n = ?`, r.n).scan(asJSON{&r.notices}))
}
