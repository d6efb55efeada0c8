// Package tui is the chat in a terminal. What is finished goes to the terminal's own scrollback,
// and only a small frame at the bottom, with what is still changing and the editor, is drawn again.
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
	"chela/internal/core/work"
)

// Options are what a chat needs. All are required.
type Options struct {
	Conn api.Conn
	// First is the input, less its id and message, for the session that the chat opens with.
	First work.Input
	// Workspace is for the other sessions; empty is their agent's.
	Workspace string

	In      io.Reader
	Out     io.Writer
	Env     config.Env
	Signals <-chan os.Signal // each ends the chat

	HistoryFile     string
	Mask            func(string) string // takes the secrets out of what goes into that file
	MaxMessageBytes int
}

// ErrInterrupted is the end of a chat by Ctrl-C or a signal.
var ErrInterrupted = errors.New("interrupted")

// Run holds the chat until the user leaves. It stops the turns that are left, and restores the terminal.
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
		program.Send(change(func() { m.quit(ErrInterrupted) }))
	})
	_, err := program.Run()
	m.stopAll(m.turns)
	cancel()
	m.workers.Wait()
	if m.exit != nil { // a terminal that has hung up cannot be written to either
		return m.exit
	}
	return err
}

// change is the result of work in the background, to be applied by the goroutine that owns the model.
type change func()

// model is the whole state of a chat.
type model struct {
	Options
	ctx     context.Context
	post    func(tea.Msg)
	workers sync.WaitGroup

	height  int // 0 until it is known
	editor  editor
	history *history
	out     output

	session
	conversation
	menus

	ticking bool
	leaving bool // once the turns have ended
	done    bool // once all is printed
	exit    error
}

func newModel(ctx context.Context, o Options) *model {
	return &model{
		Options: o, ctx: ctx, history: loadHistory(o.HistoryFile),
		out:          output{canvas: canvas{width: 79, colour: o.Env["NO_COLOR"] == "", method: ansi.WcWidth}},
		session:      session{template: o.First},
		menus:        menus{commands: ownCommands()},
		conversation: conversation{carriers: map[string]*turn{}, finished: map[string]bool{}, asked: map[string]bool{}},
	}
}

// spawn does slow work in the background, and then applies the change that it returns.
func (m *model) spawn(work func() change) { m.workers.Go(func() { m.post(work()) }) }

func (m *model) quit(why error) { m.done, m.exit = true, why }

// Init implements tea.Model. The chat opens once its width is known.
func (m *model) Init() tea.Cmd { return nil }

// Update implements tea.Model.
func (m *model) Update(msg tea.Msg) (tea.Model, tea.Cmd) {
	var cmd tea.Cmd
	switch msg := msg.(type) {
	case change:
		msg()
	case tea.WindowSizeMsg:
		first := m.height == 0
		// The last column stays free: terminals disagree on what follows a character there.
		if m.out.canvas.width, m.height = max(msg.Width-1, 8), max(msg.Height, 1); first {
			m.open(m.First)
		}
	case tea.ModeReportMsg: // Bubble Tea measures text the same way from here on
		if msg.Mode == ansi.ModeUnicodeCore && (msg.Value.IsSet() || msg.Value == ansi.ModeReset) {
			m.out.canvas.method = ansi.GraphemeWidth
		}
	case tea.KeyPressMsg:
		cmd = m.press(msg)
	case tea.PasteMsg:
		m.paste(msg.Content)
	}
	if m.leaving && !m.done {
		if m.done = len(m.turns) == 0 && m.opened; !m.done {
			m.answer(approval.Deny) // nobody is left to say yes
		}
	}
	return m, tea.Batch(cmd, m.animate(), m.out.print(m.height, m.done))
}
