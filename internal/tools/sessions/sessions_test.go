package sessions_test

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/tidwall/gjson"

	"chela/internal/api"
	"chela/internal/app"
	"chela/internal/core/work"
	"chela/internal/store"
	"chela/internal/testkit/apptest"
	"chela/internal/testkit/check"
	"chela/internal/testkit/fakemodel"
)

// rig has a model that does as it is told. A message is "call TOOL ARGS" (several, split by "&"),
// "hold", "fail", or anything else to be echoed. It repeats tool results, and thanks for reports.
type rig struct {
	*apptest.Rig
	gate chan struct{}
}

func start(t *testing.T, setup apptest.Setup) rig {
	t.Parallel()
	r := rig{Rig: apptest.New(t, setup), gate: make(chan struct{})}
	r.Model.Script(func(req fakemodel.Request) (reply fakemodel.Reply) {
		last := req.Messages[len(req.Messages)-1]
		_, said, _ := strings.Cut(last.Text, "] ")
		if strings.HasPrefix(said, "[Message") {
			_, said, _ = strings.Cut(said, "] ")
		}
		switch {
		case last.Role == "tool":
			reply.Text = strings.Join(req.Results()[len(req.Results())-trailing(req):], "\n")
		case strings.HasPrefix(last.Text, "[Report") && said == "hush":
			reply.Text = work.SilenceToken
		case strings.HasPrefix(last.Text, "[Report") && said == "again":
			reply.Calls = []fakemodel.Call{{Name: "sessions_spawn", Args: `{"task":"again"}`}}
		case strings.HasPrefix(last.Text, "[Report"):
			reply.Text = "thanks: " + said
		case strings.HasPrefix(said, "call "):
			for call := range strings.SplitSeq(said[5:], "&") {
				name, args, _ := strings.Cut(call, " ")
				reply.Calls = append(reply.Calls, fakemodel.Call{Name: name, Args: args})
			}
		case said == "hold":
			reply.Text, reply.Gate = "held", r.gate
		case said == "fail":
			reply.Status, reply.Error = 400, "no luck"
		default:
			reply.Text = said
		}
		return reply
	})
	return r
}

func trailing(req fakemodel.Request) (n int) {
	for req.Messages[len(req.Messages)-1-n].Role == "tool" {
		n++
	}
	return n
}

func spawn(tasks ...string) string {
	for i, task := range tasks {
		args, _ := json.Marshal(map[string]string{"task": task})
		tasks[i] = "sessions_spawn " + string(args)
	}
	return "call " + strings.Join(tasks, "&")
}

func to(key, text string) work.Input {
	in := apptest.Input(text)
	in.SessionKey = key
	return in
}

func (r rig) whole(text string) work.Outcome {
	outcome, _ := r.Turn(apptest.Input(text))
	return outcome
}

func (r rig) reports(key string) (texts []string) {
	for _, e := range r.Entries(key) {
		if e.Message != nil && strings.HasPrefix(e.Message.Preamble, "[Report") {
			texts = append(texts, e.Message.Text())
		}
	}
	return texts
}

func (r rig) store() *store.Store {
	s, err := store.Open(r.Context(), r.State, store.Options{})
	r.Must(err)
	r.Cleanup(func() { _ = s.Close() })
	return s
}

func (r rig) idle() {
	r.Helper()
	s := r.store()
	check.Eventually(r, "the end of all work", func() bool { keys, err := s.UnfinishedSessions(r.Context()); return err == nil && len(keys) == 0 })
}

func (r rig) held() {
	r.Helper()
	check.Eventually(r, "the held request", func() bool {
		return slices.ContainsFunc(r.Model.Requests(), func(req fakemodel.Request) bool { return strings.HasSuffix(req.Fresh(), "] hold") })
	})
}

const oneSlot = `agents: {defaults: {maxConcurrent: 1, subagents: {maxConcurrent: 1}}}`

func TestLateResultGoesOnceToTheChatThatAsked(t *testing.T) {
	r := start(t, apptest.Setup{Config: oneSlot})
	r.Write("SOUL.md", "mark-soul")
	in := apptest.Input(spawn("hold"))
	in.Route, in.From.ID, in.Options.System = work.Route{Channel: "telegram", To: "42"}, "7", "mark-system"
	accepted := r.Wait(r.Send(in)).Reply
	r.held()
	r.Say("another chat speaks meanwhile")
	r.Restart()
	close(r.gate)
	r.idle()

	check.Equal(t, r.reports(apptest.Main), []string{"held"}, "reports")
	record, err := r.store().RunRecord(t.Context(), "report-"+gjson.Get(accepted, "runId").Str)
	r.Must(err)
	sent, err := r.store().RunDeliveries(t.Context(), record.ID)
	if r.Must(err); len(sent) != 1 || sent[0].Message.Route != in.Route || sent[0].Message.Text != "thanks: held" {
		t.Errorf("the chat is owed %+v", sent)
	}
	if got := record.Input; got.Route != in.Route || got.From != in.From || got.Options.System != "mark-system" || got.Lane != work.Chat {
		t.Errorf("the report ran as %+v", got)
	}
	for _, req := range r.Model.Requests() {
		if strings.HasSuffix(req.Fresh(), "] hold") {
			check.Matches(r, req.System, "You are a sub-agent", "!mark-soul", "!mark-system")
		}
	}
}

func TestSilenceCountsAsHandledAndFailureIsReported(t *testing.T) {
	r := start(t, apptest.Setup{})
	o := r.whole(spawn("hush", "fail"))
	check.Matches(r, o.Reply, "thanks: The sub-agent did not finish", "no luck", "!NO_REPLY")
	before := len(r.Model.Requests())
	r.Restart()
	r.idle()
	if got := r.reports(apptest.Main); len(got) != 2 || len(r.Model.Requests()) != before {
		t.Errorf("reports = %q, with %d more requests", got, len(r.Model.Requests())-before)
	}
}

func TestChildReportsWhenItsWorkIsWhole(t *testing.T) {
	r := start(t, apptest.Setup{Config: oneSlot, App: app.Options{Terminal: true}})
	check.Matches(r, r.whole(spawn(spawn("9137"))).Reply, "thanks: 9137")
	if got := r.reports(apptest.Main); len(got) != 1 {
		t.Errorf("reports = %q", got)
	}
}

func TestCapsOnDepthCountAndRounds(t *testing.T) {
	r := start(t, apptest.Setup{Config: `agents: {defaults: {subagents: {maxChildrenPerAgent: 2}}}`})
	r.whole(spawn(spawn(spawn("too deep"))))
	if page, _ := r.App.Sessions.List(t.Context(), store.SessionFilter{}); page.Total != 3 {
		t.Errorf("%d sessions, want the parent and two levels", page.Total)
	}
	if reply := r.Say(spawn("hold", "hold", "hold", "hold")).Reply; strings.Count(reply, "accepted") != 2 {
		t.Errorf("four at once gave:\n%s", reply)
	}
	r.Restart()
	check.Matches(r, r.Say(spawn("more")).Reply, "maxChildrenPerAgent")
	r.Say("/new")
	r.App.Reconfigure(r.Config(`agents: {defaults: {subagents: {maxChildrenPerAgent: 1}}}`))
	check.Matches(r, r.whole(spawn("again")).Reply, "has led to 10 sub-agents")
}

func TestEndingTheParentStopsTheTree(t *testing.T) {
	for _, how := range []string{"/stop", "/new", "delete", "that input"} {
		t.Run(how, func(t *testing.T) {
			r := start(t, apptest.Setup{})
			first := r.Say(spawn(spawn("hold")))
			r.held()
			var err error
			switch how {
			case "delete":
				_, err = r.App.Sessions.Change(t.Context(), api.ChangeRequest{SessionKey: apptest.Main, Action: api.Delete})
			case "that input":
				_, err = r.App.Turns.Stop(t.Context(), api.StopRequest{SessionKey: apptest.Main, InputID: first.RunID})
			default:
				r.Say(how)
			}
			r.Must(err)
			ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
			defer cancel()
			r.Must(r.Model.AwaitDisconnects(ctx, 1))
			r.idle()
			for _, req := range r.Model.Requests() {
				check.Matches(r, req.Said(), "![Report")
			}
		})
	}
}

func TestStoppedChildTellsItsParent(t *testing.T) {
	r := start(t, apptest.Setup{})
	child := gjson.Get(r.Say(spawn(spawn("hold"))).Reply, "childSessionKey").Str
	r.held()
	_, err := r.App.Turns.Stop(t.Context(), api.StopRequest{SessionKey: child})
	r.Must(err)
	r.idle()
	if got := r.reports(apptest.Main); len(got) != 1 || !strings.Contains(got[0], "did not finish: stopped") {
		t.Errorf("reports = %q", got)
	}
}

func TestTerminalFinishesWhatADeadOneLeft(t *testing.T) {
	r := start(t, apptest.Setup{App: app.Options{Terminal: true}})
	r.Say(spawn("hold"))
	r.held()
	r.Must(r.App.Close())
	close(r.gate)
	r.App, r.DB = r.Open()
	check.Matches(r, r.whole("hello").Reply, "hello", "thanks: held")
}

func TestChildSettings(t *testing.T) {
	r := start(t, apptest.Setup{Config: `agents: {defaults: {subagents: {model: "fake/b"}},
		list: [{id: "main", subagents: {allowAgents: ["aide"]}}, {id: "aide"}, {id: "other"}]}`})
	reply := r.whole(`call sessions_spawn {"task":"one","agentId":"Aide"}&sessions_spawn {"task":"two","agentId":"other"}&` +
		`sessions_spawn {"task":"three","model":"fake/c"}&sessions_spawn {"task":"four","model":"none/x"}&sessions_spawn {"task":"hold","runTimeoutSeconds":1}`).Reply
	check.Matches(r, reply, "agent:aide:subagent:", "allowAgents", "timed out after 1 s", "!thanks: two", "!thanks: four")
	models := map[string]string{}
	for _, req := range r.Model.Requests() {
		_, task, _ := strings.Cut(req.Messages[0].Text, "] ")
		models[task] = req.Model
	}
	if models["one"] != "b" || models["three"] != "c" {
		t.Errorf("models = %v", models)
	}
}

func TestRightsCarryOver(t *testing.T) {
	r := start(t, apptest.Setup{Config: `agents: {defaults: {subagents: {maxSpawnDepth: 1}}}`})
	r.Write("MEMORY.md", "mark-private")
	r.Wait(r.Send(to("other", "hello")))
	for _, text := range []string{spawn("probe"), `call sessions_send {"sessionKey":"other","message":"probe"}`} {
		in := apptest.Input(text)
		in.Options.Tools.Ceiling = []string{"read", "sessions_spawn", "sessions_send"}
		r.Turn(in)
	}
	probes := 0
	for _, req := range r.Model.Requests() {
		if strings.HasSuffix(req.Fresh(), "] probe") && !strings.HasPrefix(req.Fresh(), "[Report") {
			probes++
			check.Matches(r, fmt.Sprint(req.ToolNames()), "read", "!exec", []string{"!sessions_spawn", "!sessions_send"}[probes-1])
		}
	}
	check.Equal(t, probes, 2, "probes")

	o, _ := r.Turn(to("telegram:group:1", spawn(`call memory_get {"path":"MEMORY.md"}`)))
	check.Matches(r, o.Reply, "thanks", "!mark-private")
	guest := to("guest", spawn(`call read {"path":"MEMORY.md"}`))
	guest.From = work.Sender{Channel: "telegram", ID: "9"}
	o, _ = r.Turn(guest)
	check.Matches(r, o.Reply, "!mark-private", "!accepted")
}

func TestVisibility(t *testing.T) {
	const agents = `agents: {list: [{id: "main"}, {id: "aide"}]},`
	r := start(t, apptest.Setup{Config: agents})
	r.Wait(r.Send(to("diary", "mark-diary")))
	r.Wait(r.Send(to("agent:aide:main", "mark-aide")))
	r.Turn(to("telegram:group:1", spawn("mark-child")))
	const look = `call sessions_list {"messageLimit":1}&sessions_history {"sessionKey":"diary"}&session_status {"sessionKey":"agent:aide:main"}`
	fresh := func() string { r.Say("/new"); return r.Say(look).Reply }

	check.Matches(r, fresh(), `"text":"mark-diary"`, "mark-child", "!mark-aide", "!Session: agent:aide")
	check.Matches(r, r.Wait(r.Send(to("telegram:group:1", look))).Reply, "subagent:", "within reach", "!mark-diary", "!agent:main:main")
	r.App.Reconfigure(r.Config(agents + `tools: {sessions: {visibility: "all"}}`))
	check.Matches(r, fresh(), "!mark-aide")
	r.App.Reconfigure(r.Config(agents + `tools: {sessions: {visibility: "all"}, agentToAgent: {enabled: true, allow: ["main", "a*"]}}`))
	check.Matches(r, fresh(), "mark-aide", "Session: agent:aide")
	r.App.Reconfigure(r.Config(agents + `tools: {sessions: {visibility: "self"}}`))
	check.Matches(r, fresh(), `"count":1`, "!mark-diary")
	check.Matches(r, r.Say(`call session_status {"model":"fake/b"}`).Reply, "Model: fake/b")
}

func TestSendHoldsNoSlotAndAlwaysEnds(t *testing.T) {
	r := start(t, apptest.Setup{Config: oneSlot})
	r.Wait(r.Send(to("other", "hello")))
	check.Matches(r, r.whole(spawn(`call sessions_send {"sessionKey":"other","message":"/new"}`)).Reply, `"reply":"/new"`)
	check.Matches(r, r.Say(`call sessions_send {"sessionKey":"main","message":"me"}`).Reply, "that is this session")

	id := r.Send(apptest.Input(`call sessions_send {"sessionKey":"other","message":"hold","timeoutSeconds":1}`))
	r.held()
	r.Restart()
	check.Matches(r, r.Wait(id).Reply, `"status":"timeout"`)
	close(r.gate)
	r.idle()
	if reply := r.Say(`call sessions_history {"sessionKey":"other"}`).Reply; strings.Count(reply, `"text":"held"`) != 1 {
		t.Errorf("history = %s", reply)
	}
}

func TestToolsFitTheirBudget(t *testing.T) {
	r := start(t, apptest.Setup{})
	preview, err := r.App.Reports.Preview(t.Context(), apptest.Input(""))
	r.Must(err)
	size, count := 0, 0
	for _, spec := range preview.Request.Tools {
		if strings.HasPrefix(spec.Name, "session") {
			size, count = size+len(spec.Name)+len(spec.Description)+len(spec.Schema), count+1
		}
	}
	if t.Log(size); size > 2000 || count != 5 {
		t.Errorf("%d tools take %d bytes", count, size)
	}
}

func TestAGuestWithAGrantReachesOnlyTheirOwnSessions(t *testing.T) {
	r := start(t, apptest.Setup{Config: `tools: {toolsBySender: {"id:9": {alsoAllow: ["group:sessions"]}}}`})
	r.Wait(r.Send(to("diary", "mark-diary")))
	as := func(id, text string) string {
		in := to("guest"+id, text)
		in.From = work.Sender{Channel: "telegram", ID: id}
		outcome, _ := r.Turn(in)
		return outcome.Reply
	}
	check.Matches(r, as("8", `call sessions_list {}`), "toolsBySender does not grant it")
	check.Matches(r, as("9", `call sessions_list {"messageLimit":1}&sessions_history {"sessionKey":"diary"}`), `"count":1`, "within reach", "!mark-diary")
	check.Matches(r, as("9", `call sessions_spawn {"task":"x","model":"fake/b"}`), "only the owner")
	check.Matches(r, as("9", spawn(`call read {"path":"MEMORY.md"}`)), "thanks", "read is not allowed here")
}
