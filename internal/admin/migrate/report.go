package migrate

import (
	"fmt"
	"slices"
	"strings"
	"text/tabwriter"

	"chela/internal/base/secret"
	"chela/internal/base/texts"
)

// Report is what a migration did or, in a dry run, would do.
type Report struct {
	Source string `json:"source"`
	State  string `json:"state"`
	DryRun bool   `json:"dryRun"`

	Settings    Count `json:"settings"`
	Variables   Count `json:"variables"`
	Profiles    Count `json:"authProfiles"`
	Files       Count `json:"files"`
	Skills      int   `json:"skills"` // how many of the files are skills
	Sessions    Count `json:"sessions"`
	Earlier     Count `json:"earlierTranscripts"`
	Messages    int   `json:"messages"` // in both kinds of transcript
	Compactions int   `json:"compactions"`
	Jobs        Count `json:"cronJobs"`
	Senders     Count `json:"pairedSenders"`
	Approvals   Count `json:"execApprovals"`

	Owners      []string `json:"owners"`
	Failed      []Note   `json:"failed"`
	NotCarried  []Note   `json:"notCarried"`
	WillNotWork []Note   `json:"willNotWork"` // imported models, skills and jobs that will not work as before
	Kept        []string `json:"kept"`        // the items that differ on both sides, where chela's was kept
	Check       []Note   `json:"check"`
	Differences []string `json:"differences"`
	Next        []string `json:"next"`

	noted map[Note]bool
}

// Count counts the items of one kind. Found is the sum of Added, Updated, Unchanged and Kept.
type Count struct {
	Found     int `json:"found"`
	Added     int `json:"added"`
	Updated   int `json:"updated"`
	Unchanged int `json:"unchanged"`
	Kept      int `json:"kept"`
	Removed   int `json:"removed"` // removed from chela because they are gone from OpenClaw
}

// Note is a remark about one item.
type Note struct {
	What string `json:"what"`
	Why  string `json:"why"`
}

func (r *Report) tally(count *Count, v action, label string) {
	count.Found++
	*[...]*int{add: &count.Added, update: &count.Updated, unchanged: &count.Unchanged, conflict: &count.Kept}[v]++
	if v == conflict {
		r.Kept = append(r.Kept, label)
	}
}

func (r *Report) note(list *[]Note, n Note) {
	if r.noted == nil {
		r.noted = map[Note]bool{}
	}
	if !r.noted[n] {
		r.noted[n], *list = true, append(*list, n)
	}
}

// fail notes what is damaged or could not be written, if err is not nil.
func (r *Report) fail(what string, err error) {
	if err != nil {
		r.note(&r.Failed, Note{what, cause(err).Error()})
	}
}

// skip notes an item that was not imported because chela has no equivalent.
func (r *Report) skip(what, why string) { r.note(&r.NotCarried, Note{what, why}) }

// willNotWork notes an imported model, skill or job that will not work as it did.
func (r *Report) willNotWork(what, why string) { r.note(&r.WillNotWork, Note{what, why}) }

// needsReview notes an imported item that the user should look at.
func (r *Report) needsReview(what, why string) { r.note(&r.Check, Note{what, why}) }

// finish masks the secrets, which are all known only at the end. It also replaces nil lists with empty ones, for
// JSON.
func (r *Report) finish(secrets *secret.Set) {
	clean := func(s string) string { return texts.Line(secrets.Mask(s), 4000) }
	for _, list := range []*[]Note{&r.Failed, &r.NotCarried, &r.WillNotWork, &r.Check} {
		*list = append([]Note{}, *list...)
		for i, n := range *list {
			(*list)[i] = Note{clean(n.What), clean(n.Why)}
		}
	}
	for _, list := range []*[]string{&r.Owners, &r.Kept, &r.Differences, &r.Next} {
		*list = append([]string{}, *list...)
		for i, s := range *list {
			(*list)[i] = clean(s)
		}
	}
}

func (r *Report) String() string {
	var out strings.Builder
	if r.DryRun {
		fmt.Fprintf(&out, "Dry run: nothing was written. This is what would come from %s into %s.\n\n", r.Source, r.State)
	} else {
		fmt.Fprintf(&out, "Copied from %s into %s. OpenClaw's files are as they were.\n\n", r.Source, r.State)
	}
	table := tabwriter.NewWriter(&out, 0, 0, 2, ' ', 0)
	row := func(name string, c Count, more string) {
		if c != (Count{}) || name == "Sessions" { // finding no sessions is worth saying too
			fmt.Fprintf(table, "  %s\t%d\t%s%s\n", name, c.Found, amounts(c.Added, "new", c.Updated, "updated", c.Unchanged, "unchanged", c.Kept, "kept as in chela", c.Removed, "removed"), more)
		}
	}
	aside := func(s string) string { return strings.Repeat(" ("+s+")", min(len(s), 1)) }
	row("Settings", r.Settings, "")
	row("Variables", r.Variables, "")
	row("Auth profiles", r.Profiles, "")
	row("Files", r.Files, aside(amounts(r.Skills, texts.Plural(r.Skills, "skill"))))
	row("Earlier transcripts", r.Earlier, "")
	row("Sessions", r.Sessions, aside(amounts(r.Messages, texts.Plural(r.Messages, "message"), r.Compactions, texts.Plural(r.Compactions, "compaction"))))
	row("Cron jobs", r.Jobs, "")
	row("Paired senders", r.Senders, "")
	row("Exec approvals", r.Approvals, "")
	_ = table.Flush() // writing to a strings.Builder cannot fail
	if len(r.Owners) > 0 {
		fmt.Fprintf(&out, "\nOwner: %s. Everybody else is a guest.\n", strings.Join(r.Owners, ", "))
	}
	section(&out, "Failed (the rest went on; mend these and run this again)", sentences(r.Failed), 20)
	section(&out, "Will not work as before", sentences(r.WillNotWork), len(r.WillNotWork))
	section(&out, "Not carried", sentences(r.NotCarried), len(r.NotCarried))
	section(&out, "Kept as it is in chela, though OpenClaw's differs", r.Kept, 10)
	section(&out, "Worth a look", sentences(r.Check), 20)
	section(&out, "Different in chela", r.Differences, len(r.Differences))
	section(&out, "Next", r.Next, len(r.Next))
	return strings.TrimRight(out.String(), "\n")
}

// amounts formats pairs of a number and a word as a list, leaving out the zeros.
func amounts(pairs ...any) string {
	var parts []string
	for pair := range slices.Chunk(pairs, 2) {
		if pair[0] != 0 {
			parts = append(parts, fmt.Sprint(pair[0], " ", pair[1]))
		}
	}
	return strings.Join(parts, ", ")
}

func sentences(notes []Note) (lines []string) {
	for _, n := range notes {
		lines = append(lines, n.What+": "+n.Why)
	}
	return lines
}

func section(out *strings.Builder, title string, lines []string, most int) {
	if len(lines) == 0 {
		return
	}
	fmt.Fprintf(out, "\n%s:\n", title)
	for _, line := range lines[:min(len(lines), most)] {
		fmt.Fprintf(out, "  - %s\n", line)
	}
	if more := len(lines) - most; more > 0 {
		fmt.Fprintf(out, "  - and %d more, which --json lists\n", more)
	}
}
