package api_test

import (
	"errors"
	"io"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"chela/internal/api"
	"chela/internal/api/client"
	"chela/internal/api/protocol"
	"chela/internal/base/errs"
	"chela/internal/base/texts"
	"chela/internal/core/approval"
	"chela/internal/core/event"
	"chela/internal/core/work"
	"chela/internal/gateway"
	"chela/internal/host/undo"
	"chela/internal/model/catalog"
	"chela/internal/store"
	"chela/internal/testkit/apptest"
	"chela/internal/testkit/check"
	"chela/internal/tools/cron"
	"chela/internal/tools/mcp"
	"chela/internal/tools/memory"
)

func TestEveryDeclaredOperationHasOneHandler(t *testing.T) {
	var declared, bound []string
	files, _ := filepath.Glob("*.go")
	for _, file := range files {
		text, err := os.ReadFile(file)
		check.Must(t, err)
		for _, match := range regexp.MustCompile(`= Op\[.*\]\{\s*Name: +"(.+?)"`).FindAllSubmatch(text, -1) {
			declared = append(declared, string(match[1]))
		}
	}
	for _, handler := range apptest.New(t, apptest.Setup{}).App.Operations {
		bound = append(bound, handler.Name)
	}
	slices.Sort(declared)
	slices.Sort(bound)
	if !slices.Equal(declared, bound) || len(slices.Compact(bound)) != len(declared) {
		t.Errorf("app/operations.go must bind each operation once.\ndeclared: %v\nbound:    %v", declared, bound)
	}
}

func TestAnOperationIsRefusedWithoutItsRight(t *testing.T) {
	handlers := apptest.New(t, apptest.Setup{}).App.Operations
	tooFew := map[api.Right]api.Rights{
		api.Read: {api.Approvals}, api.Write: {api.Read, api.Approvals}, api.Approvals: {api.Write}, api.Admin: {api.Write, api.Approvals},
	}
	for _, handler := range handlers {
		err := api.Dispatcher{Handlers: handlers, Rights: tooFew[handler.Needs]}.Call(t.Context(), handler.Name, nil, nil)
		if err == nil || err.Error() != "missing scope: "+string(handler.Needs) {
			t.Errorf("%s: got %v", handler.Name, err)
		}
	}
}

// recorder calls operations on one chela, and writes down what they return.
type recorder struct {
	*apptest.Rig
	conn           api.Conn
	names, results []string
}

// varying matches what differs between two chelas that were given the same work: ids, hashes, times and durations.
var varying = regexp.MustCompile(`[0-9a-f]{8}-[0-9a-f-]{27}|[0-9a-f]{16,}|tmp-[0-9a-f]{12}|\d{4}-\d\d-\d\d[T ][\d:.]+(Z|[+-]\d\d:\d\d)?|"(ms|timestamp|\w+(Ms|Ns|At))":[\d.]+`)

// record calls an operation that must end with an error of the kind want, or with none if want is nil.
func record[Q, A any](r *recorder, op api.Op[Q, A], request Q, want error) A {
	r.Helper()
	result, err := op.Call(r.Context(), r.conn, request)
	if !errors.Is(err, want) {
		r.Errorf("%s on a %T: got %v, want %v", op.Name, r.conn, err, want)
	}
	var outcome any = result
	if err != nil {
		outcome = protocol.ErrorOf(err)
	}
	data, err := texts.JSON(outcome)
	r.Must(err)
	text := strings.NewReplacer(filepath.ToSlash(filepath.Dir(r.State)), "HOME", r.Model.URL, "MODEL").Replace(strings.ReplaceAll(string(data), `\\`, "/"))
	r.names, r.results = append(r.names, op.Name), append(r.results, varying.ReplaceAllString(text, "_"))
	return result
}

func newRig(t *testing.T) *apptest.Rig {
	r := apptest.New(t, apptest.Setup{Config: `gateway: {auth: {token: "the-token"}, drainSeconds: 0, reload: {mode: "off"}}`})
	r.Write("MEMORY.md", "The passport expires in May.\n")
	r.Must(r.DB.AddPairing(t.Context(), store.Pairing{Channel: "telegram", Account: "default", Sender: "7"}))
	return r
}

// throughGateway serves the rig on a free port, and connects to it.
func throughGateway(r *apptest.Rig) api.Conn {
	cfg := *r.App.Config()
	cfg.Gateway.Port = 0
	r.App.Reconfigure(&cfg)
	server, err := gateway.Listen(r.App, gateway.Options{Stderr: io.Discard})
	r.Must(err)
	done := make(chan error)
	go func() { done <- server.Serve(r.Context(), r.Context()) }()
	r.Cleanup(func() { r.Must(<-done) })
	conn, err := client.Dial(r.Context(), func() (client.Target, error) {
		return client.Target{URL: server.URL(), Auth: protocol.Auth{Token: "the-token"}}, nil
	})
	r.Must(err)
	r.Cleanup(func() { r.Must(conn.Close()) })
	return conn
}

func TestEveryOperationDoesTheSameHereAndThroughAGateway(t *testing.T) {
	here, there := &recorder{Rig: newRig(t)}, &recorder{Rig: newRig(t)}
	here.conn, there.conn = api.AsOwner(here.App.Operations...), throughGateway(there.Rig)
	for _, r := range []*recorder{here, there} {
		useTurnsAndReports(r)
		useSessions(r)
		useJobs(r)
		useFiles(r)
		useTheRest(r)
	}
	for i, name := range here.names {
		if here.results[i] != there.results[i] {
			t.Errorf("%s\nhere:  %s\nthere: %s", name, here.results[i], there.results[i])
		}
	}
	for _, handler := range here.App.Operations {
		if !slices.Contains(here.names, handler.Name) {
			t.Errorf("this test does not call %s; add a line for it", handler.Name)
		}
	}
}

func useTurnsAndReports(r *recorder) {
	in, pieces := apptest.Input("ping"), ""
	in.ID = "first"
	outcome := record(r, api.RunTurn, api.TurnRequest{Input: in, OnEvent: func(e event.Event) { pieces += e.Text }}, nil)
	if outcome.Reply != "pong" || pieces != "pong" {
		r.Errorf("the reply is %q, in the pieces %q", outcome.Reply, pieces)
	}
	record(r, api.RunTurn, api.TurnRequest{Input: apptest.Input(" "), OnEvent: func(event.Event) {}}, errs.ErrInvalid)
	record(r, api.StopTurns, api.StopRequest{SessionKey: "main"}, nil)
	record(r, api.ListCommands, in, nil)
	record(r, api.GetStatus, struct{}{}, nil)
	record(r, api.GetUsage, api.UsageRequest{Days: 3}, nil)
	record(r, api.GetForecast, api.ForecastRequest{SessionKey: "new", First: true}, nil)
	record(r, api.GetUsage, api.UsageRequest{}, errs.ErrInvalid)
	record(r, api.ListModels, catalog.Query{List: true}, nil)
	record(r, api.ListModels, catalog.Query{AgentID: "nobody"}, errs.ErrInvalid)
	record(r, api.ListRuns, store.RunFilter{}, nil)
	record(r, api.ExplainRun, api.RunQuery{}, nil)
	record(r, api.ExplainRun, api.RunQuery{RunID: "none"}, store.ErrNotFound)
	record(r, api.GetRequestBody, api.RunQuery{Request: 1}, nil)
	record(r, api.MeasureRunContext, api.RunQuery{}, nil)
	record(r, api.MeasureContext, api.ContextQuery{Input: in, Next: true}, nil)
	record(r, api.GetSurface, in, nil)
}

func useFiles(r *recorder) {
	upload := api.UploadID{ID: "0123456789abcdef"}
	record(r, api.UploadPart, api.Part{UploadID: upload, Data: []byte("tea"), Last: true}, nil)
	record(r, api.SaveUpload, api.SaveRequest{UploadID: upload, Name: "list.txt"}, nil)
	record(r, api.SaveUpload, api.SaveRequest{UploadID: upload, Name: "list.txt"}, errs.ErrInvalid)
	record(r, api.CancelUpload, upload, nil)
	record(r, api.ListFiles, api.FolderQuery{Filter: "list"}, nil)
	record(r, api.ListWritten, api.TurnQuery{SessionKey: "main", Turn: 1}, nil)
	record(r, api.PreviewFile, api.FileQuery{Path: "list.txt"}, nil)
}

func useSessions(r *recorder) {
	record(r, api.ResolveSession, api.Address{SessionID: "new"}, nil)
	record(r, api.ResolveSession, api.Address{Agent: "nobody"}, errs.ErrInvalid)
	session := record(r, api.FindSession, api.FindRequest{Name: "main"}, nil)
	record(r, api.FindSession, api.FindRequest{Name: "nothing"}, store.ErrNotFound)
	record(r, api.ListSessions, store.SessionFilter{Limit: 5}, nil)
	record(r, api.SearchSessions, api.SearchRequest{Words: "pong"}, nil)
	record(r, api.GetSessionSummary, apptest.Input(""), nil)
	record(r, api.ListRecentMessages, apptest.Main, nil)
	entries := record(r, api.ReadEntries, api.EntriesRequest{SessionID: session.ID, From: 1, To: 1 << 62}, nil)
	record(r, api.ImportSession, api.ImportRequest{SessionKey: "main"}, store.ErrExists)
	copied := record(r, api.ImportSession, api.ImportRequest{SessionKey: "copy", Entries: entries}, nil)
	record(r, api.ExportConversation, api.ConversationID{SessionID: "nothing"}, store.ErrNotFound)
	record(r, api.DeleteEarlier, api.ConversationID{SessionID: "nothing"}, store.ErrNotFound)
	record(r, api.ChangeSession, api.ChangeRequest{SessionKey: copied.Key, Action: api.Delete}, nil)
	record(r, api.ChangeSession, api.ChangeRequest{SessionKey: copied.Key, Action: "burn"}, errs.ErrInvalid)
	record(r, api.CleanUpSessions, api.CleanupRequest{DryRun: true}, nil)
}

func useJobs(r *recorder) {
	record(r, api.AddJob, cron.Fields{"name": "no schedule"}, errs.ErrInvalid)
	job := record(r, api.AddJob, cron.Fields{
		"name": "water", "schedule": cron.Fields{"kind": "every", "everyMs": 3_600_000}, "payload": cron.Fields{"kind": "systemEvent", "text": "water"},
	}, nil)
	record(r, api.UpdateJob, cron.Query{ID: job.ID, Patch: cron.Fields{"name": "plants"}}, nil)
	record(r, api.GetJob, cron.Query{ID: job.ID}, nil)
	record(r, api.ListJobs, cron.Query{}, nil)
	record(r, api.GetJobsStatus, cron.Query{}, nil)
	record(r, api.RunJob, cron.Query{ID: job.ID, Mode: "due"}, nil)
	record(r, api.ListJobRuns, cron.Query{ID: job.ID}, nil)
	record(r, api.RemoveJob, cron.Query{ID: job.ID}, nil)
}

func useTheRest(r *recorder) {
	record(r, api.ListBackground, api.BackgroundQuery{}, nil)
	record(r, api.StopBackground, api.BackgroundQuery{ID: "none"}, store.ErrNotFound)
	record(r, api.ListApprovals, "", nil)
	record(r, api.Decide, api.DecideRequest{ID: "none", Decision: approval.Deny}, store.ErrNotFound)
	record(r, api.Allow, api.AllowlistEntry{Rule: approval.Rule{Pattern: "git"}}, nil)
	record(r, api.AddGrant, api.GrantRequest{Grant: approval.Grant{Kind: approval.Host, Target: "example.com"}}, nil)
	record(r, api.GetSandbox, api.SandboxQuery{}, nil)
	record(r, api.RemoveGrant, api.SandboxTarget{Target: "example.com"}, nil)
	record(r, api.LiftMark, api.SandboxTarget{Target: "none"}, store.ErrNotFound)
	record(r, api.GetAllowlist, "", nil)
	record(r, api.GetExecPolicy, "", nil)
	record(r, api.Disallow, api.AllowlistEntry{ID: "git"}, nil)
	record(r, api.Disallow, api.AllowlistEntry{ID: "git"}, store.ErrNotFound)

	record(r, api.SetSecret, api.SetSecretRequest{Name: "SHOP_KEY", Value: "shop-key-1234", Hosts: []string{"shop.example"}}, nil)
	record(r, api.SetSecret, api.SetSecretRequest{Name: "SHOP_KEY", Value: "shop-key-1234"}, errs.ErrInvalid)
	record(r, api.ListSecrets, struct{}{}, nil)
	record(r, api.RemoveSecret, api.SecretName{Name: "SHOP_KEY"}, nil)
	record(r, api.RemoveSecret, api.SecretName{Name: "SHOP_KEY"}, store.ErrNotFound)
	record(r, api.ListHosts, api.HostsQuery{Session: "main"}, nil)

	record(r, api.GetChannels, struct{}{}, nil)
	record(r, api.ResolveRoute, work.Route{To: "7"}, errs.ErrInvalid)
	record(r, api.SendMessage, work.Outgoing{Text: "hello"}, errs.ErrInvalid)
	record(r, api.RetryMessage, api.RetryRequest{ID: 1}, store.ErrNotFound)
	record(r, api.StartLink, api.LinkRequest{Channel: "telegram"}, errs.ErrInvalid)
	record(r, api.AwaitLink, api.LinkCursor{ID: "none"}, store.ErrNotFound)
	record(r, api.CancelLink, api.LinkCursor{ID: "none"}, nil)
	record(r, api.Unlink, api.LinkRequest{Channel: "telegram"}, errs.ErrInvalid)
	record(r, api.ListPairings, api.PairingQuery{}, nil)
	record(r, api.ApprovePairing, api.PairingQuery{Who: "NONE"}, store.ErrNotFound)
	record(r, api.RevokePairing, api.PairingQuery{Who: "7"}, nil)

	record(r, api.UndoTurn, undo.Request{Apply: true}, nil)
	record(r, api.ListChanges, undo.HistoryRequest{}, nil)
	record(r, api.ViewBrowser, api.BrowserQuery{}, nil)
	record(r, api.DiffTurn, undo.DiffRequest{Back: -1}, errs.ErrInvalid)
	record(r, api.ListSkills, api.AgentQuery{}, nil)
	record(r, api.ListSkills, api.AgentQuery{AgentID: "nobody"}, errs.ErrInvalid)
	record(r, api.CheckMCPServers, api.MCPQuery{}, nil)
	record(r, api.AttachMCPServers, mcp.Attachment{}, errs.ErrInvalid)
	record(r, api.ListNotes, api.AgentQuery{}, nil)
	record(r, api.ReadNote, api.NoteQuery{Path: "MEMORY.md"}, nil)
	record(r, api.ReindexMemory, api.AgentQuery{}, nil)
	record(r, api.SetUpMemory, api.MemorySetup{Remove: true}, nil)
	record(r, api.GetMemoryStatus, api.AgentQuery{}, nil)
	record(r, api.SearchMemory, api.MemoryQuery{Query: memory.Query{Text: "passport"}}, nil)
}
