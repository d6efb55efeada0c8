//go:build linux

package crashtest

import (
	"fmt"
	"net/http"
	"strings"

	"chela/internal/testkit/fakemodel"
)

// The further kinds of message that the soak's model knows.
const (
	long     = "long"     // a reply in three parts
	ask      = "ask"      // a command that needs approval
	handOver = "handover" // a sub-agent, which acts
	reported = "reported" // is in that sub-agent's label, and so in its report
)

const (
	partLimit = 700
	// draft is the text of every stream that is going to break, so a chat must not be left with it.
	draft = "a draft that will never be finished, "
)

// answer is the soak's model. It works on the last message, which its reply names.
func (s *soak) answer(req fakemodel.Request) fakemodel.Reply {
	s.count("model requests")
	s.auditRequest(req)
	if fault, what := s.modelFault(); what != "" {
		s.count("model faults: " + what)
		return fault
	}
	s.signal(requestArrives)
	tags := tagPattern().FindAllStringSubmatch(req.Said(), -1)
	if len(req.Tools) == 0 {
		return s.summarise(req)
	} else if reply := answerWake(req); reply != "" {
		return fakemodel.Reply{Text: reply}
	} else if len(tags) == 0 {
		s.Errorf("a request has lost the message that it is for: %.300s", req.Said())
		return fakemodel.Reply{}
	}
	for _, tag := range tags {
		s.seenByModel.Store(tag[1], true)
	}
	last := tags[len(tags)-1]
	id, kind := last[1], last[2]
	if calls := s.callsFor(req, id, kind); calls != nil && strings.Contains(req.Fresh(), last[0]) {
		return fakemodel.Reply{Calls: calls}
	}
	parts, serial := []string{""}, s.serial.Add(1)
	if kind == long {
		parts = make([]string, 3)
	}
	for i := range parts {
		parts[i] = fmt.Sprintf("re %s take %d part %d of %d.", id, serial, i+1, len(parts))
		if kind == long {
			parts[i] += " " + strings.Repeat("x", partLimit*2/3)
		}
	}
	return fakemodel.Reply{Text: strings.Join(parts, "\n\n")}
}

func (s *soak) callsFor(req fakemodel.Request, id, kind string) []fakemodel.Call {
	newEffect := func(cause string) string {
		name := fmt.Sprint("effect-", s.serial.Add(1))
		if s.causes.Store(name, cause); kind == ask {
			s.allowed.Store(name, false)
		}
		return name
	}
	effect := func(cause, rest string) fakemodel.Call {
		return fakemodel.Call{Name: "exec", Args: fmt.Sprintf(`{"command": "echo %s >> ledger%s}`, newEffect(cause), rest)}
	}
	switch kind {
	case act:
		return []fakemodel.Call{{Name: "read", Args: `{"path": "notes.txt"}`}, effect(id, `"`)}
	case actMore:
		return []fakemodel.Call{effect(id, `; sleep 0.2"`), effect(id+" again", `"`)}
	case daemon:
		return []fakemodel.Call{effect(id, `; sleep 20", "background": true`)}
	case ask:
		return []fakemodel.Call{effect(id, `", "elevated": true`)}
	case handOver:
		return []fakemodel.Call{{Name: "sessions_spawn", Args: fmt.Sprintf(`{"task": "<%s-task act>", "label": "<%[1]s-report reported>"}`, id)}}
	}
	return s.featureCalls(req, kind, func() string { return newEffect(id) })
}

func (s *soak) modelFault() (reply fakemodel.Reply, what string) {
	switch roll := s.roll(); {
	case roll == 0 || s.badModel.Load():
		return fakemodel.Reply{Status: http.StatusServiceUnavailable}, "5xx"
	case roll == 1:
		return fakemodel.Reply{Status: http.StatusTooManyRequests, Headers: map[string]string{"Retry-After": "1"}}, "429"
	case roll == 2:
		return fakemodel.Reply{Text: strings.Repeat(draft, 5), Cut: true}, "cut stream"
	case roll == 3:
		return fakemodel.Reply{Text: strings.Repeat(draft, 5), Stall: true}, "stalled stream"
	case roll == 4:
		return fakemodel.Reply{Text: strings.Repeat(draft, 5), Error: "Overloaded"}, "error within a stream"
	case roll == 5:
		return fakemodel.Reply{Status: http.StatusBadRequest, Error: "prompt is too long"}, "overflow"
	}
	return reply, ""
}

// auditEffects checks the ledger against what was asked for and allowed. A job may act once for each of its slots.
func (s *soak) auditEffects(slots map[string]int) {
	caused := map[any]int{}
	for _, effect := range s.effects() {
		cause, _ := s.causes.Load(effect)
		if caused[cause]++; caused[cause] > max(slots[fmt.Sprint(cause)], 1) {
			s.Errorf("%s was acted on again, by %s", cause, effect)
		}
		if allowed, asked := s.allowed.Load(effect); asked && allowed != true {
			s.Errorf("%s happened without approval", effect)
		} else if asked {
			s.count("approved commands that ran")
		}
	}
}
