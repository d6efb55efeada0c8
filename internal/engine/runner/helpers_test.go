package runner_test

import (
	"context"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"

	"chela/internal/app"
	"chela/internal/core/event"
	"chela/internal/core/llm"
	"chela/internal/core/work"
	"chela/internal/testkit/apptest"
)

// clockRig is a chela on a fake clock, whose model answers only when the test says so.
type clockRig struct {
	*apptest.Rig
	events *event.Subscription

	mu    sync.Mutex
	asked []*request
}

type request struct {
	llm.Request
	reply chan llm.Message
}

// fresh returns what users have said since the model last spoke, without the time stamps.
func (r *request) fresh() string {
	var said []string
	for _, m := range r.Messages {
		switch m.Role {
		case llm.Assistant:
			said = nil
		case llm.User:
			said = append(said, m.Text()[strings.LastIndex(m.Text(), "] ")+2:])
		default:
		}
	}
	return strings.Join(said, "+")
}

func onFakeClock(t *testing.T, config string, test func(*clockRig)) {
	t.Helper()
	t.Parallel()
	synctest.Test(t, func(t *testing.T) {
		s := &clockRig{}
		s.Rig = apptest.New(t, apptest.Setup{Config: config, App: app.Options{Provider: apptest.Provider(s.hold)}})
		s.events = s.App.Events.Subscribe("")
		test(s)
	})
}

func (s *clockRig) hold(ctx context.Context, req llm.Request) (llm.Message, error) {
	r := &request{Request: req, reply: make(chan llm.Message)}
	s.mu.Lock()
	s.asked = append(s.asked, r)
	s.mu.Unlock()
	defer func() {
		s.mu.Lock()
		defer s.mu.Unlock()
		s.asked = slices.DeleteFunc(s.asked, func(other *request) bool { return other == r })
	}()
	select {
	case m := <-r.reply:
		return m, nil
	case <-ctx.Done():
		return llm.Message{}, ctx.Err()
	}
}

func (s *clockRig) pending() []*request {
	synctest.Wait()
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Clone(s.asked)
}

// expect checks what the model is being asked now, in any order.
func (s *clockRig) expect(want ...string) {
	s.Helper()
	var got []string
	for _, r := range s.pending() {
		got = append(got, r.fresh())
	}
	slices.Sort(got)
	if !slices.Equal(got, want) {
		s.Fatalf("the model is being asked %q, want %q", got, want)
	}
}

// answer replies to the request whose fresh words are those given.
func (s *clockRig) answer(fresh string, m llm.Message) *request {
	s.Helper()
	for _, r := range s.pending() {
		if r.fresh() == fresh {
			r.reply <- m
			synctest.Wait()
			return r
		}
	}
	s.expect(fresh)
	return nil
}

func (s *clockRig) finish(fresh string) *request {
	s.Helper()
	return s.answer(fresh, apptest.Text("re "+fresh))
}

// send writes to the main session, unless a change says otherwise. The text is also the id.
func (s *clockRig) send(text string, changes ...func(*work.Input)) {
	s.Helper()
	s.Send(input(text, changes...))
	synctest.Wait()
}

// ended checks an input's outcome: its cause, or for an OK one its reply.
func (s *clockRig) ended(id, want string) work.Outcome {
	s.Helper()
	synctest.Wait()
	o, err := s.App.Turns.Outcome(s.Context(), id)
	s.Must(err)
	if o == nil || string(o.Cause)+o.Reply != want {
		s.Fatalf("%q ended as %+v, want %q", id, o, want)
	}
	return *o
}

func (s *clockRig) seen(kind event.Kind) []event.Event {
	s.Helper()
	synctest.Wait()
	events, err := s.events.Take()
	s.Must(err)
	return slices.DeleteFunc(events, func(e event.Event) bool { return e.Kind != kind })
}

func input(text string, changes ...func(*work.Input)) work.Input {
	in := apptest.Input(text)
	in.ID = text
	for _, change := range changes {
		change(&in)
	}
	return in
}

func to(session string) func(*work.Input) {
	return func(in *work.Input) { in.SessionKey = "agent:main:" + session }
}

func mode(m work.QueueMode) func(*work.Input) { return func(in *work.Input) { in.Mode = m } }
func lane(l work.Lane) func(*work.Input)      { return func(in *work.Input) { in.Lane = l } }
func guest(in *work.Input)                    { in.From = work.Sender{Channel: "webchat", ID: "guest"} }
