// Package tui is the chat in a terminal. Finished output goes to the terminal's own scrollback. Only a small frame at the
// bottom is redrawn, which holds the editor and whatever is still changing.
package tui

import (
	"context"
	"errors"
	"io"
	"os"
	"sync"

	tea "charm.land/bubbletea/v2"
	"github.com/charmbracelet/colorprofile"
	"github.com/charmbracelet/x/ansi"

	"chela/internal/api"
	"chela/internal/config"
	"chela/internal/core/approval"
	"chela/internal/core/llm"
	"chela/internal/core/work"
)

// Options configure a chat. All are required.
type Options struct {
	Conn api.Conn
	// First is the input template, without an id or a message, for the session that the chat opens with.
	First work.Input
	// Workspace is the workspace of any other session that is opened. If it is empty, the agent's own is used.
	Workspace string

	// Dir is the folder that the chat was started in. Remote is set if the workspace is on another machine.
	Dir    string
	Remote bool
	// Attach reads a file of this machine for a message.
	Attach func(ctx context.Context, path string) (llm.Block, error)

	In      io.Reader
	Out     io.Writer
	Env     config.Env
	Signals <-chan os.Signal // Any signal ends the chat.

	HistoryFile     string
	Mask            func(string) string // Mask removes secrets from what is written to HistoryFile.
	MaxMessageBytes int
}

// ErrInterrupted is returned when Ctrl-C or a signal ends the chat.
var ErrInterrupted = errors.New("interrupted")

// Run runs the chat until the user leaves. It then stops the remaining turns and restores the terminal.
func Run(ctx context.Context, o Options) error {
	// The calls outlive ctx, so that the turns can still be stopped.
	calls, cancel := context.WithCancel(context.WithoutCancel(ctx))
	m := newModel(calls, o)
	program := tea.NewProgram(m, tea.WithInput(o.In), tea.WithOutput(o.Out), tea.WithEnvironment(o.Env.List()),
		tea.WithColorProfile(colorprofile.ANSI), tea.WithoutSignalHandler())
	m.post = program.Send
	m.workers.Go(func() {
		select {
		case <-o.Signals:
		case <-ctx.Done():
		case <-calls.Done():
		}
		program.Send(stateUpdate(func() { m.quit(ErrInterrupted) }))
	})
	_, err := program.Run()
	m.stopAll(m.turns)
	cancel()
	m.workers.Wait()
	if m.exit != nil { // This comes first, because a terminal that has hung up also causes a write error.
		return m.exit
	}
	return err
}

// stateUpdate is the result of background work. The goroutine that owns the model calls it.
type stateUpdate func()

// model is the whole state of a chat.
type model struct {
	Options
	ctx     context.Context
	post    func(tea.Msg)
	workers sync.WaitGroup

	height  int // It is 0 until the window's size is known.
	editor  editor
	history *history
	out     output
	bell    bell

	session
	conversation
	menus

	ticking bool
	leaving bool // The chat ends once the turns have ended.
	done    bool // The chat ends once everything is printed.
	exit    error
}

func newModel(ctx context.Context, o Options) *model {
	return &model{
		Options: o, ctx: ctx, history: loadHistory(o.HistoryFile),
		out:          output{canvas: canvas{width: 79, colour: o.Env["NO_COLOR"] == "", method: ansi.WcWidth}},
		session:      session{template: o.First},
		menus:        menus{commands: terminalCommands()},
		conversation: conversation{runOwners: map[string]*turn{}, finished: map[string]bool{}, asked: map[string]bool{}},
	}
}

// spawn does slow work in the background, and then applies the update that the work returns.
func (m *model) spawn(work func() stateUpdate) { m.workers.Go(func() { m.post(work()) }) }

func (m *model) quit(why error) { m.done, m.exit = true, why }

// Init implements tea.Model. The chat opens once its width is known.
func (m *model) Init() tea.Cmd { return nil }

// Update implements tea.Model.
func (m *model) Update(msg tea.Msg) (tea.Model, tea.Cmd) {
	var cmd tea.Cmd
	switch msg := msg.(type) {
	case stateUpdate:
		msg()
	case tea.WindowSizeMsg:
		first := m.height == 0
		// The last column stays empty, because terminals differ in what they do after a character there.
		if m.out.canvas.width, m.height = max(msg.Width-1, 8), max(msg.Height, 1); first {
			m.open(m.First)
		}
	case tea.ModeReportMsg: // Measure text as Bubble Tea does after this report.
		if msg.Mode == ansi.ModeUnicodeCore && (msg.Value.IsSet() || msg.Value == ansi.ModeReset) {
			m.out.canvas.method = ansi.GraphemeWidth
		}
	case tea.KeyPressMsg:
		cmd = m.press(msg)
	case tea.PasteMsg:
		m.paste(msg.Content)
	case tea.FocusMsg:
		m.bell.away = false
	case tea.BlurMsg:
		m.bell.away = true
	}
	if m.leaving && !m.done {
		if m.done = len(m.turns) == 0 && m.opened; !m.done {
			m.answer(approval.Deny) // The user has left, so nobody can allow a request.
		}
	}
	return m, tea.Batch(cmd, m.bell.ring(), m.animate(), m.out.print(m.height, m.done))
}
