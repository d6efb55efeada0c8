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

// order says how a request stands to those that came before it on its connection.
type order bool

const (
	// anyTime starts at once.
	anyTime order = false
	// inTurn starts once the earlier requests of this kind have returned, or have called pass.
	inTurn order = true
)

// methodTable lists OpenClaw's methods and those that only a gateway has, and adds a method for each operation.
func methodTable(operations []api.Handler) map[string]method {
	const read, write, admin = api.Read, api.Write, api.Admin
	table := map[string]method{
		"health":          {"", anyTime, gatewayHealth},
		"status":          {read, anyTime, gatewayStatus},
		"system-presence": {read, anyTime, presence},
		"logs.tail":       {read, anyTime, with(logsTail)},
		"agents.list":     {read, anyTime, agentsList},
		"models.list":     {read, anyTime, with(modelsList)},
		"commands.list":   {read, anyTime, commandsList},
		"chela.end":       {admin, anyTime, with(endOnRequest)},

		"agent":        {write, inTurn, with(agentRun)},
		"agent.wait":   {read, inTurn, with(agentWait)},
		"chat.send":    {write, inTurn, with(chatSend)},
		"chat.abort":   {write, inTurn, withSession(chatAbort)},
		"chat.history": {read, anyTime, withSession(chatHistory)},

		"sessions.list":        {read, anyTime, with(sessionsList)},
		"sessions.describe":    {read, anyTime, withSession(sessionsDescribe)},
		"sessions.subscribe":   {read, anyTime, sessionsSubscribe(true)},
		"sessions.unsubscribe": {read, anyTime, sessionsSubscribe(false)},
		"sessions.patch":       {write, inTurn, withSession(sessionsPatch)},
		"sessions.compact":     {write, inTurn, withSession(sessionsCompact)},
		"sessions.reset":       {write, inTurn, withSession(sessionsReset)},
		"sessions.archive":     {write, inTurn, withSession(sessionsArchive)},
		"sessions.delete":      {admin, inTurn, withSession(sessionsDelete)},

		"chela.ticket":              {admin, anyTime, issueTicket},
		"chela.signOut":             {"", anyTime, signOut},
		"chela.conversation":        {read, anyTime, withSession(readConversation)},
		"chela.conversation.follow": {read, inTurn, withSession(conversationFollow)},

		"exec.approval.request": {api.Approvals, anyTime, with(approvalAsk)},
		"exec.approval.list":    {api.Approvals, anyTime, approvalList},
		"exec.approval.resolve": {api.Approvals, anyTime, with(approvalResolve)},
		"exec.approvals.get":    {api.Approvals, anyTime, approvalsGet},

		// OpenClaw's terminal client asks for these at its start. chela never has any to list.
		"question.list":        {read, anyTime, always(object{"questions": []any{}})},
		"plugin.approval.list": {read, anyTime, always([]any{})},
		"taskSuggestions.list": {read, anyTime, always(object{"suggestions": []any{}})},

		"wake": {write, inTurn, with(wake)},

		"chela.config.schema": {read, anyTime, configSchema},
		"chela.config.open":   {admin, anyTime, configOpen},
		"chela.config.check":  {admin, anyTime, with(configCheck)},
		"chela.config.save":   {admin, inTurn, with(configSave)},
		"chela.setup.options": {admin, anyTime, setupOptions},
		"chela.setup.models":  {admin, anyTime, with(setupModels)},
		"chela.setup.apply":   {admin, anyTime, with(setupApply)},
	}
	for _, op := range operations {
		table[op.Name] = serveOperation(op)
	}
	// The gateway adds something of its own to these operations. They still need the operation's right.
	for name, m := range map[string]method{
		api.RunTurn.Name:        {handle: with(runTurn)},
		api.ReadEntries.Name:    {handle: with(readEntries)},
		api.SearchSessions.Name: {handle: with(sessionsSearch)},
		api.ChangeSession.Name:  {order: inTurn, handle: with(changeSession)},
		api.ImportSession.Name:  {order: inTurn, handle: with(importPart)},
	} {
		m.scope = table[name].scope
		table[name] = m
	}
	return table
}

func eventNames() []string {
	return []string{"connect.challenge", "tick", "shutdown", "agent", "chat", "sessions.changed", "cron", "exec.approval.requested", "exec.approval.resolved", "chela.event", "chela.conversation"}
}

// with gives a handler its decoded parameters.
func with[P, R any](handle func(*request, P) (R, error)) func(*request) (any, error) {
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

func always(payload any) func(*request) (any, error) {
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
