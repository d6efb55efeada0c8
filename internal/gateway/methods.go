package gateway

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"

	"chela/internal/api/protocol"
)

// method is one thing that a client can ask for.
type method struct {
	scope string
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

func (s *Server) methodTable() map[string]method {
	const read, write, admin = protocol.Read, protocol.Write, protocol.Admin
	table := map[string]method{
		"health":          {"", anyTime, s.health},
		"status":          {read, anyTime, s.status},
		"system-presence": {read, anyTime, s.presence},
		"logs.tail":       {read, anyTime, with(s.logsTail)},
		"agents.list":     {read, anyTime, s.agentsList},
		"models.list":     {read, anyTime, with(s.modelsList)},
		"commands.list":   {read, anyTime, s.commandsList},
		"chela.end":       {admin, anyTime, with(s.endOnRequest)},

		"agent":        {write, inTurn, with(s.agent)},
		"agent.wait":   {read, inTurn, with(s.agentWait)},
		"chat.send":    {write, inTurn, with(s.chatSend)},
		"chat.abort":   {write, inTurn, with(s.chatAbort)},
		"chat.history": {read, anyTime, with(s.chatHistory)},

		"sessions.list":        {read, anyTime, with(s.sessionsList)},
		"sessions.describe":    {read, anyTime, with(s.sessionsDescribe)},
		"sessions.subscribe":   {read, anyTime, s.sessionsSubscribe(true)},
		"sessions.unsubscribe": {read, anyTime, s.sessionsSubscribe(false)},
		"sessions.patch":       {write, inTurn, with(s.sessionsPatch)},
		"sessions.compact":     {write, inTurn, with(s.sessionsCompact)},
		"sessions.reset":       {write, inTurn, with(s.sessionsReset)},
		"sessions.archive":     {write, inTurn, with(s.sessionsArchive)},
		"sessions.delete":      {admin, inTurn, with(s.sessionsDelete)},

		"chela.ticket":              {admin, anyTime, s.issueTicket},
		"chela.signOut":             {"", anyTime, s.signOut},
		"chela.conversation":        {read, anyTime, with(s.conversation)},
		"chela.conversation.follow": {read, inTurn, with(s.conversationFollow)},
		"chela.sessions.search":     {read, anyTime, with(s.sessionsSearch)},

		"exec.approval.request": {protocol.Approvals, anyTime, with(s.approvalAsk)},
		"exec.approval.list":    {protocol.Approvals, anyTime, s.approvalList},
		"exec.approval.resolve": {protocol.Approvals, anyTime, with(s.approvalResolve)},
		"exec.approvals.get":    {protocol.Approvals, anyTime, s.approvalsGet},
		"chela.approvals":       {protocol.Approvals, anyTime, native(s.app.ApprovalsOf)},
		"chela.decide":          {protocol.Approvals, anyTime, native(s.app.Decide)},
		"chela.surface":         {write, anyTime, native(s.app.Surface)},
		"chela.recent":          {read, anyTime, native(s.app.Recent)},
		"chela.execPolicy":      {read, anyTime, native(s.app.ExecPolicy)},
		"chela.allowlist":       {read, anyTime, native(s.app.Allowlist)},
		"chela.allow":           {admin, anyTime, nativeWrite(s.app.Allow)},
		"chela.disallow":        {admin, anyTime, nativeWrite(s.app.Disallow)},

		// OpenClaw's terminal client asks for these at its start. chela never has any to list.
		"question.list":        {read, anyTime, always(object{"questions": []any{}})},
		"plugin.approval.list": {read, anyTime, always([]any{})},
		"taskSuggestions.list": {read, anyTime, always(object{"suggestions": []any{}})},

		"cron.status": {read, anyTime, native(s.app.Cron().Status)},
		"cron.list":   {read, anyTime, native(s.app.Cron().List)},
		"cron.get":    {read, anyTime, native(s.app.Cron().Get)},
		"cron.runs":   {read, anyTime, native(s.app.Cron().Runs)},
		"cron.add":    {admin, anyTime, nativeWrite(s.app.Cron().Add)},
		"cron.update": {admin, anyTime, nativeWrite(s.app.Cron().Update)},
		"cron.remove": {admin, anyTime, nativeWrite(s.app.Cron().Remove)},
		"cron.run":    {admin, anyTime, nativeWrite(s.app.Cron().RunNow)},
		"wake":        {write, inTurn, with(s.wake)},

		"channels.status":       {read, anyTime, native(s.app.Channels)},
		"chela.address":         {read, anyTime, native(s.app.ResolveRoute)},
		"chela.message.send":    {admin, anyTime, native(s.app.SendMessage)},
		"chela.message.retry":   {write, anyTime, native(s.app.RetryMessage)},
		"chela.pairing.list":    {admin, anyTime, native(s.app.Pairings)},
		"chela.pairing.approve": {admin, anyTime, nativeWrite(s.app.ApprovePairing)},
		"chela.pairing.revoke":  {admin, anyTime, nativeWrite(s.app.RevokePairing)},
	}
	maps.Copy(table, s.nativeMethods())
	return table
}

// nativeMethods are for chela's own command line and web app.
func (s *Server) nativeMethods() map[string]method {
	const read, write, admin = protocol.Read, protocol.Write, protocol.Admin
	return map[string]method{
		"chela.resolve":          {read, anyTime, native(s.app.Resolve)},
		"chela.turn":             {write, anyTime, with(s.nativeTurn)},
		"chela.stop":             {write, anyTime, with(s.nativeStop)},
		"chela.find":             {read, anyTime, with(s.nativeFind)},
		"chela.sessions":         {read, anyTime, native(s.app.Sessions)},
		"chela.entries":          {read, anyTime, with(s.nativeEntries)},
		"chela.change":           {admin, inTurn, with(s.nativeChange)},
		"chela.import":           {admin, inTurn, with(s.nativeImport)},
		"chela.usage":            {read, anyTime, with(s.nativeUsage)},
		"chela.status":           {read, anyTime, s.nativeStatus},
		"chela.glance":           {read, anyTime, native(s.app.Glance)},
		"chela.sessions.cleanup": {admin, anyTime, native(s.app.CleanUp)},
		"chela.explain":          {read, anyTime, native(s.app.Explain)},
		"chela.request":          {read, anyTime, native(s.app.Request)},
		"chela.context":          {write, anyTime, native(s.app.Context)},
		"chela.session.commands": {write, anyTime, native(s.app.SessionCommands)},
		"chela.mcp.list":         {admin, anyTime, native(s.app.MCPServers)},

		"chela.runs":           {read, anyTime, native(s.app.Runs)},
		"chela.run.context":    {read, anyTime, native(s.app.RunContext)},
		"chela.skills":         {read, anyTime, native(s.app.Skills)},
		"chela.models":         {read, anyTime, with(s.modelsReport)},
		"chela.memory.notes":   {read, anyTime, native(s.app.Notes)},
		"chela.memory.read":    {read, anyTime, native(s.app.ReadNote)},
		"chela.memory.search":  {write, anyTime, native(s.app.SearchMemory)}, // it may pay for embeddings
		"chela.memory.status":  {read, anyTime, native(s.app.MemoryStatus)},
		"chela.memory.reindex": {write, anyTime, native(s.app.ReindexMemory)},
		"chela.config.schema":  {read, anyTime, s.configSchema},
		"chela.config.open":    {admin, anyTime, s.configOpen},
		"chela.config.check":   {admin, anyTime, with(s.configCheck)},
		"chela.config.save":    {admin, inTurn, with(s.configSave)},
		"chela.setup.options":  {admin, anyTime, s.setupOptions},
		"chela.setup.models":   {admin, anyTime, with(s.setupModels)},
		"chela.setup.apply":    {admin, anyTime, with(s.setupApply)},
	}
}

func eventNames() []string {
	return []string{"connect.challenge", "tick", "shutdown", "agent", "chat", "sessions.changed", "cron", "exec.approval.requested", "exec.approval.resolved", "chela.event", "chela.conversation"}
}

// with gives a handler its parameters. Unknown ones are ignored, since each release of a client
// sends new ones.
func with[P any](handle func(*request, P) (any, error)) func(*request) (any, error) {
	return func(r *request) (any, error) {
		if err := protocol.CheckValues(r.Params); err != nil {
			return nil, badRequest("invalid %s params: %v", r.Method, err)
		}
		var params P
		if len(r.Params) > 0 {
			if err := json.Unmarshal(r.Params, &params); err != nil {
				return nil, badRequest("invalid %s params: %s", r.Method, paramsProblem(err))
			}
		}
		return handle(r, params)
	}
}

// native serves a method of the App as it is.
func native[Q, A any](method func(context.Context, Q) (A, error)) func(*request) (any, error) {
	return with(func(r *request, query Q) (any, error) { return method(r.ctx, query) })
}

// nativeWrite is native for a short change, which is made even if the client has not stayed for the answer.
func nativeWrite[Q, A any](method func(context.Context, Q) (A, error)) func(*request) (any, error) {
	return with(func(r *request, query Q) (any, error) { return method(r.conn.server.life, query) })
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
