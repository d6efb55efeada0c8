// Package acpserver serves chela to an editor over the Agent Client Protocol.
package acpserver

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"maps"
	"os"
	"path/filepath"
	"sync"

	sdk "github.com/coder/acp-go-sdk"
	"github.com/google/uuid"

	"chela/internal/api"
	"chela/internal/base/errs"
	"chela/internal/base/version"
	"chela/internal/core/transcript"
	"chela/internal/core/work"
	"chela/internal/store"
	"chela/internal/tools/mcp"
)

// Options configure Serve.
type Options struct {
	Conn  api.Conn
	Agent string // Agent is empty for the default agent.
	// Path is the PATH for the MCP servers that the editor passes, since a gateway's own may lack the user's programs.
	Path string
	Log  *slog.Logger
}

// session is a session that the editor has opened.
type session struct {
	input   work.Input // It lacks only its id and message.
	servers mcp.Attachment
}

// server implements sdk.Agent. A session's id is its whole key.
type server struct {
	Options
	unsupported
	out   io.Writer
	conn  *sdk.AgentSideConnection
	ready chan struct{} // It is closed once conn is set.

	mu           sync.Mutex
	sessions     map[sdk.SessionId]session
	needCommands map[sdk.SessionId]bool // These new sessions get their command list once the editor has been sent their id.
	closed       bool
	busy         sync.WaitGroup
}

// Serve answers an editor until it disconnects or ctx ends, and then stops the turns in progress. It returns an error only
// if a message is over the size limit.
func Serve(ctx context.Context, in io.Reader, out io.Writer, opts Options) error {
	s := &server{Options: opts, out: out, ready: make(chan struct{}), sessions: map[sdk.SessionId]session{}, needCommands: map[sdk.SessionId]bool{}}
	// The pipe lets ctx end a read of standard input.
	from, to := io.Pipe()
	s.conn = sdk.NewAgentSideConnection(s, s, from)
	s.conn.SetLogger(opts.Log)
	close(s.ready)
	ended := make(chan error, 1)
	go func() {
		err := copyLines(to, in)
		ended <- err
		to.CloseWithError(err)
	}()
	defer context.AfterFunc(ctx, func() { to.CloseWithError(io.EOF) })()
	<-s.conn.Done()
	s.mu.Lock()
	s.closed = true
	s.mu.Unlock()
	s.busy.Wait()
	s.mu.Lock()
	open := maps.Clone(s.sessions)
	s.mu.Unlock()
	for _, each := range open {
		s.detach(ctx, each.servers)
	}
	if len(ended) > 0 && errors.Is(<-ended, bufio.ErrTooLong) {
		return fmt.Errorf("the editor sent a message over the limit of %d MiB; connect again, and attach less", maxMessage>>20)
	}
	return nil
}

// maxMessage is the SDK's own limit on a message. The SDK disconnects without giving a reason when it is exceeded.
const maxMessage = 10 << 20

func copyLines(to io.Writer, from io.Reader) error {
	lines := bufio.NewScanner(from)
	lines.Buffer(nil, maxMessage)
	for lines.Scan() {
		if _, err := fmt.Fprintf(to, "%s\n", lines.Bytes()); err != nil {
			return err
		}
	}
	return lines.Err()
}

// Write passes the SDK's output to the editor. After the message that holds a new session's id, it sends that session's
// commands, because an editor ignores updates for a session that it does not know yet.
func (s *server) Write(message []byte) (int, error) {
	n, err := s.out.Write(message)
	s.mu.Lock()
	defer s.mu.Unlock()
	for id := range s.needCommands {
		if in := s.sessions[id].input; bytes.Contains(message, []byte(id)) && !s.closed {
			delete(s.needCommands, id)
			s.busy.Go(func() { s.sendCommands(context.Background(), id, in) })
		}
	}
	return n, err
}

func (s *server) sendCommands(ctx context.Context, id sdk.SessionId, in work.Input) {
	commands, err := api.ListCommands.Call(ctx, s.Conn, in)
	if err != nil {
		s.Log.Warn("the commands cannot be listed", "error", err)
		return
	}
	update := &sdk.SessionAvailableCommandsUpdate{SessionUpdate: "available_commands_update"}
	for _, c := range commands {
		update.AvailableCommands = append(update.AvailableCommands, sdk.AvailableCommand{Name: c.Name, Description: c.Summary})
	}
	s.send(id, sdk.SessionUpdate{AvailableCommandsUpdate: update})
}

// send sends an update to the editor. It takes no context, because the last updates of a cancelled turn must still be
// sent.
func (s *server) send(id sdk.SessionId, update sdk.SessionUpdate) {
	<-s.ready
	_ = s.conn.SessionUpdate(context.Background(), sdk.SessionNotification{SessionId: id, Update: update}) // If the editor has disconnected, Serve ends.
}

func (s *server) Initialize(context.Context, sdk.InitializeRequest) (sdk.InitializeResponse, error) {
	return sdk.InitializeResponse{
		ProtocolVersion: sdk.ProtocolVersionNumber, AgentInfo: &sdk.Implementation{Name: "chela", Version: version.Number}, AuthMethods: []sdk.AuthMethod{},
		AgentCapabilities: sdk.AgentCapabilities{
			LoadSession: true, PromptCapabilities: sdk.PromptCapabilities{Image: true, EmbeddedContext: true},
			McpCapabilities: sdk.McpCapabilities{Http: true, Sse: true},
		},
	}, nil
}

func (s *server) NewSession(ctx context.Context, r sdk.NewSessionRequest) (sdk.NewSessionResponse, error) {
	address, err := api.ResolveSession.Call(ctx, s.Conn, api.Address{Agent: s.Agent, SessionKey: "acp:" + uuid.NewString()})
	id := sdk.SessionId(address.SessionKey)
	if err == nil {
		_, err = s.open(ctx, id, address.SessionKey, r.Cwd, r.McpServers)
	}
	if err != nil {
		return sdk.NewSessionResponse{}, requestError(err)
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.needCommands[id] = true
	return sdk.NewSessionResponse{SessionId: id}, nil
}

func (s *server) LoadSession(ctx context.Context, r sdk.LoadSessionRequest) (response sdk.LoadSessionResponse, _ error) {
	session, err := api.FindSession.Call(ctx, s.Conn, api.FindRequest{Agent: s.Agent, Name: string(r.SessionId)})
	if err != nil {
		return response, requestError(err)
	}
	in, err := s.open(ctx, r.SessionId, session.Key, r.Cwd, r.McpServers)
	if err != nil {
		return response, err
	}
	view := s.newView(r.SessionId)
	err = api.EachEntry(ctx, s.Conn, session, 1, func(e transcript.Entry) error {
		view.replay(e.Message)
		return nil
	})
	if err != nil {
		return response, requestError(err)
	}
	s.sendCommands(ctx, r.SessionId, in)
	return response, nil
}

func (s *server) open(ctx context.Context, id sdk.SessionId, key, cwd string, passed []sdk.McpServer) (work.Input, error) {
	if info, err := os.Stat(cwd); err != nil || !info.IsDir() || !filepath.IsAbs(cwd) {
		return work.Input{}, invalidParams("cwd must be the absolute path of a folder, and %q is not", cwd)
	}
	servers, err := s.attachmentOf(passed, cwd)
	if err != nil {
		return work.Input{}, err
	}
	in := work.Input{
		SessionKey: key, From: work.LocalOwner("cli"), Mode: work.Followup, CanAsk: true, NoLateReplies: true,
		Options: work.Options{Workspace: filepath.Clean(cwd)},
	}
	s.mu.Lock()
	earlier := s.sessions[id]
	s.sessions[id] = session{in, servers}
	s.mu.Unlock()
	s.detach(ctx, earlier.servers)
	return in, nil
}

// Cancel does nothing, because the SDK has already cancelled the context of the session's prompt.
func (s *server) Cancel(context.Context, sdk.CancelNotification) error { return nil }

func invalidParams(format string, args ...any) error {
	return sdk.NewRequestError(sdk.NewInvalidParams(nil).Code, fmt.Sprintf(format, args...), nil)
}

// requestError converts an error into a protocol error. The cause goes into the message, which is the part that editors
// show.
func requestError(err error) error {
	if _, ok := errors.AsType[*sdk.RequestError](err); ok {
		return err
	}
	if errors.Is(err, store.ErrNotFound) {
		const resourceNotFound = -32002
		return sdk.NewRequestError(resourceNotFound, err.Error(), nil)
	}
	if errors.Is(err, errs.ErrInvalid) {
		return invalidParams("%v", err)
	}
	return sdk.NewRequestError(sdk.NewInternalError(nil).Code, err.Error(), nil)
}
