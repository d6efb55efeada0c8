//go:build linux

package crashtest

import (
	"encoding/json"
	"fmt"
	"regexp"
	"strings"
	"sync"

	"chela/internal/core/llm"
	"chela/internal/core/transcript"
	"chela/internal/store"
	"chela/internal/testkit/check"
	"chela/internal/testkit/fakemodel"
)

var (
	// wakePattern and notePattern are the two ways in which a message tells the model of a job's end.
	wakePattern = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`sessionId (\w{6}), after `) })
	notePattern = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`\[Your background command (\w{6}) `) })
	// resultPattern is the status in the result of the call that started a job.
	resultPattern = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`\[(still running)?[^\[]*\(sessionId (\w{6})\)`) })
)

// jobCall starts a job. Its length varies around the 100 ms for which the call waits, so some end as they are recorded.
func jobCall(effect string, serial int64) fakemodel.Call {
	return fakemodel.Call{Name: "exec", Args: fmt.Sprintf(
		`{"command": "echo %s >> ledger; sleep 0.%02d; mkdir ends/%[1]s; rmdir ends/%[1]s", "background": true}`, effect, 7+serial%25)}
}

// answerWake returns the model's reply if the last message tells it that jobs have ended, and otherwise "".
func answerWake(req fakemodel.Request) (reply string) {
	said := req.Said()
	start := strings.LastIndex(said, "[Background commands of yours have ended.")
	if start < 0 || tagPattern().MatchString(said[start:]) {
		return ""
	}
	for _, found := range wakePattern().FindAllStringSubmatch(said[start:], -1) {
		reply += found[1] + " [over] "
	}
	return reply
}

// auditBackgroundJobs checks that each job has a record, and that the model hears of its end exactly once. The
// ledger shows that it ran at most once. It returns the jobs whose end a chat has to show.
func (w *testEnv) auditBackgroundJobs(db *store.Store) (inChat []string) {
	reports, running, unknown := w.jobReports(db)
	rows, err := w.query(`SELECT json_set(body, '$.chat', input ->> '$.route.channel') FROM background_commands`)
	check.Must(w, err)
	for _, row := range rows {
		var job struct {
			store.BackgroundCommand
			Chat string
		}
		check.Must(w, json.Unmarshal([]byte(row), &job))
		told := reports[job.ID]
		switch delete(running, job.ID); {
		case job.Running():
			w.Errorf("the job %s is still recorded as running", job.ID)
		case len(told) == 0 && job.State != store.CommandKilled && unknown[effectPattern().FindString(job.Command)]:
			w.count("jobs that ended within a call of unknown outcome")
		case len(told) != 1:
			w.Errorf("the end of a job was reported %d times %q: %s", len(told), told, row)
		default:
			w.count("jobs whose end was told in " + told[0])
			if job.Chat != "" && told[0] != inResult {
				inChat = append(inChat, job.ID)
			}
		}
	}
	for id := range running {
		w.Errorf("the model was told that the job %s runs, and it has no record", id)
	}
	return inChat
}

const inResult = "the call's result"

// jobReports reads all that the model was told, or is about to be. It returns how each job's end was reported, the jobs
// that were said to run, and the side effects of the calls with an unknown outcome.
func (w *testEnv) jobReports(db *store.Store) (reports map[string][]string, running, unknown map[string]bool) {
	reports, running, unknown = map[string][]string{}, map[string]bool{}, map[string]bool{}
	read := func(text string) {
		for how, pattern := range map[string]*regexp.Regexp{"a turn": wakePattern(), "a note": notePattern()} {
			for _, found := range pattern.FindAllStringSubmatch(text, -1) {
				reports[found[1]] = append(reports[found[1]], how)
			}
		}
	}
	waiting, err := w.query(`SELECT line FROM asides`)
	check.Must(w, err)
	read(strings.Join(waiting, "\n"))
	sessions, _, err := db.Sessions(w.Context(), store.SessionFilter{})
	check.Must(w, err)
	for _, session := range sessions {
		for _, e := range w.entries(db, session.Key) {
			if e.Is(llm.User) {
				read(e.Message.Preamble + e.Message.Text())
			}
		}
		for call, result := range callsWithResults(w.entries(db, session.Key)) {
			switch found := resultPattern().FindStringSubmatch(result.Text()); {
			case strings.HasPrefix(result.Text(), transcript.Interrupted):
				unknown[effectPattern().FindString(string(call.Arguments))] = true
			case found == nil || call.Name != "exec":
			case found[1] != "":
				running[found[2]] = true
			default:
				reports[found[2]] = append(reports[found[2]], inResult)
			}
		}
	}
	return reports, running, unknown
}
