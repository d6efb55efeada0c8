package gateway

import (
	"encoding/json"
	"errors"
	"fmt"

	"chela/internal/api"
	"chela/internal/api/protocol"
)

// method is one thing that a client can ask for.
type method struct {
	scope api.Right
	order order
	// handle returns the payload of the request's last response.
	handle func(*request) (any, error)
}

// order says whether a request waits for the earlier requests on its connection.
type order bool

const (
	// A concurrent request starts at once.
	concurrent order = false
	// An ordered request starts once the earlier ordered requests have returned or have called startNext.
	ordered order = true
)

// methodTable lists OpenClaw's methods and those that only a gateway has, and adds a method for each operation.
func methodTable(operations []api.Handler) map[string]method {
	const read, write, admin = api.Read, api.Write, api.Admin
	table := map[string]method{
		"health":          {"", concurrent, gatewayHealth},
		"status":          {read, concurrent, gatewayStatus},
		"system-presence": {read, concurrent, presence},
		"logs.tail":       {read, concurrent, withParams(logsTail)},
		"agents.list":     {read, concurrent, agentsList},
		"models.list":     {read, concurrent, withParams(modelsList)},
		"commands.list":   {read, concurrent, commandsList},
		"chela.end":       {admin, concurrent, withParams(shutDownOnRequest)},

		"agent":        {write, ordered, withParams(agentRun)},
		"agent.wait":   {read, ordered, withParams(agentWait)},
		"chat.send":    {write, ordered, withParams(chatSend)},
		"chat.abort":   {write, ordered, withSession(chatAbort)},
		"chat.history": {read, concurrent, withSession(chatHistory)},

		"sessions.list":        {read, concurrent, withParams(sessionsList)},
		"sessions.describe":    {read, concurrent, withSession(sessionsDescribe)},
		"sessions.subscribe":   {read, concurrent, sessionsSubscribe(true)},
		"sessions.unsubscribe": {read, concurrent, sessionsSubscribe(false)},
		"sessions.patch":       {write, ordered, withSession(sessionsPatch)},
		"sessions.compact":     {write, ordered, withSession(sessionsCompact)},
		"sessions.reset":       {write, ordered, withSession(sessionsReset)},
		"sessions.archive":     {write, ordered, withSession(sessionsArchive)},
		"sessions.delete":      {admin, ordered, withSession(sessionsDelete)},

		"chela.ticket":              {admin, concurrent, issueTicket},
		"chela.files.link":          {admin, concurrent, withParams(linkToFile)},
		"chela.signOut":             {"", concurrent, signOut},
		"chela.conversation":        {read, concurrent, withSession(readConversation)},
		"chela.conversation.follow": {read, ordered, withSession(conversationFollow)},

		"exec.approval.request": {api.Approvals, concurrent, withParams(requestApproval)},
		"exec.approval.list":    {api.Approvals, concurrent, approvalList},
		"exec.approval.resolve": {api.Approvals, concurrent, withParams(approvalResolve)},
		"exec.approvals.get":    {api.Approvals, concurrent, approvalsGet},

		// OpenClaw's terminal client asks for these at its start. chela never has any to list.
		"question.list":        {read, concurrent, constantResult(object{"questions": []any{}})},
		"plugin.approval.list": {read, concurrent, constantResult([]any{})},
		"taskSuggestions.list": {read, concurrent, constantResult(object{"suggestions": []any{}})},

		"wake": {write, ordered, withParams(wake)},

		"chela.config.schema": {read, concurrent, configSchema},
		"chela.config.open":   {admin, concurrent, configOpen},
		"chela.config.check":  {admin, concurrent, withParams(configCheck)},
		"chela.config.save":   {admin, ordered, withParams(configSave)},
		"chela.setup.options": {admin, concurrent, setupOptions},
		"chela.setup.models":  {admin, concurrent, withParams(setupModels)},
		"chela.setup.apply":   {admin, concurrent, withParams(setupApply)},

		"chela.setup.signIn":        {admin, concurrent, withParams(setupSignIn)},
		"chela.setup.signIn.finish": {admin, concurrent, withParams(setupFinishSignIn)},
		"chela.setup.signIn.cancel": {admin, concurrent, withParams(setupCancelSignIn)},
		"chela.setup.signOut":       {admin, concurrent, withParams(setupSignOut)},
	}
	for _, op := range operations {
		table[op.Name] = serveOperation(op)
	}
	// The gateway has its own handlers for these operations. Each still requires the operation's right.
	for name, m := range map[string]method{
		api.RunTurn.Name:        {handle: withParams(runTurn)},
		api.ReadEntries.Name:    {handle: withParams(readEntries)},
		api.SearchSessions.Name: {handle: withParams(sessionsSearch)},
		api.SetUpMemory.Name:    {handle: withParams(setUpMemory)},
		api.ChangeSession.Name:  {order: ordered, handle: withParams(changeSession)},
		api.DeleteEarlier.Name:  {order: ordered, handle: withParams(deleteEarlier)},
		api.ImportSession.Name:  {order: ordered, handle: withParams(importPart)},
	} {
		m.scope = table[name].scope
		table[name] = m
	}
	return table
}

func eventNames() []string {
	return []string{
		"connect.challenge", "tick", "shutdown", "agent", "chat", "sessions.changed", "cron", "exec.approval.requested", "exec.approval.resolved",
		"chela.event", "chela.conversation", "chela.changed", "chela.memory.progress",
	}
}

// withParams gives a handler its decoded parameters.
func withParams[P, R any](handle func(*request, P) (R, error)) func(*request) (any, error) {
	return func(r *request) (any, error) {
		var params P
		if err := r.decode(&params); err != nil {
			return nil, err
		}
		return handle(r, params)
	}
}

// decode reads the request's parameters. Unknown ones are ignored, since each release of a client sends new ones.
func (r *request) decode(params any) error {
	if err := protocol.CheckValues(r.Params); err != nil {
		return badRequest("invalid %s params: %v", r.Method, err)
	}
	if len(r.Params) > 0 {
		if err := json.Unmarshal(r.Params, params); err != nil {
			return badRequest("invalid %s params: %s", r.Method, paramsProblem(err))
		}
	}
	return nil
}

func constantResult(payload any) func(*request) (any, error) {
	return func(*request) (any, error) { return payload, nil }
}

func paramsProblem(err error) string {
	mismatch, ok := errors.AsType[*json.UnmarshalTypeError](err)
	switch {
	case !ok:
		return err.Error()
	case mismatch.Field == "":
		return "they must be a JSON object"
	default:
		return fmt.Sprintf("%s cannot be a JSON %s", mismatch.Field, mismatch.Value)
	}
}

func badRequest(format string, args ...any) *protocol.Error {
	return &protocol.Error{Code: protocol.InvalidRequest, Message: fmt.Sprintf(format, args...)}
}
