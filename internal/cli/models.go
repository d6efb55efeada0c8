package cli

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"strconv"
	"strings"
	"text/tabwriter"
	"time"

	"github.com/spf13/cobra"

	"chela/internal/config"
	"chela/internal/llm"
	"chela/internal/provider/catalog"
	"chela/internal/secret"
	"chela/internal/texts"
)

func modelsCommand(sys *System) *cobra.Command {
	m := &modelsReport{sys: sys}
	cmd := &cobra.Command{
		Use:   "models",
		Short: "Show which models can be used, and with which keys",
		Args:  noSubcommand,
		RunE:  func(cmd *cobra.Command, _ []string) error { return m.status(cmd.Context()) },
	}
	cmd.PersistentFlags().StringVar(&m.agentID, "agent", "", "the agent to report on")
	cmd.PersistentFlags().BoolVar(&m.asJSON, "json", false, "print JSON")

	var all bool
	list := &cobra.Command{
		Use:   "list",
		Short: "List the models of the providers that are set up",
		Args:  cobra.NoArgs,
		RunE:  func(cmd *cobra.Command, _ []string) error { return m.list(cmd.Context(), all) },
	}
	list.Flags().BoolVar(&all, "all", false, "include the built-in providers that have no key")
	cmd.AddCommand(list, &cobra.Command{
		Use:   "status",
		Short: "Show the model in force, its window, its fallbacks and the state of each key",
		Long: "Show the model in force, its window, its fallbacks and the state of each key.\n" +
			"No key is tried at its provider. The exit status is 1 if the model cannot be used.",
		Args: cobra.NoArgs,
		RunE: cmd.RunE,
	})
	return cmd
}

// modelsReport is one run of a models command.
type modelsReport struct {
	sys     *System
	agentID string
	asJSON  bool

	agent   config.Agent
	catalog *catalog.Catalog
	secrets secret.Set
}

// modelView is what is shown of a model. It leaves out the headers, which may hold keys.
type modelView struct {
	Ref           string              `json:"ref"`
	Name          string              `json:"name,omitempty"`
	Alias         string              `json:"alias,omitempty"`
	Default       bool                `json:"default"`
	Usable        bool                `json:"usable"`
	Problem       string              `json:"problem,omitempty"`
	API           string              `json:"api,omitempty"`
	BaseURL       string              `json:"baseUrl,omitempty"`
	ContextWindow int                 `json:"contextWindow,omitempty"`
	WindowSource  string              `json:"windowSource,omitempty"`
	MaxTokens     int                 `json:"maxTokens,omitempty"`
	Reasoning     bool                `json:"reasoning"`
	Images        bool                `json:"images"`
	Price         llm.Price           `json:"price,omitzero"`
	FirstToken    float64             `json:"firstTokenTimeoutSeconds"`
	Idle          float64             `json:"idleTimeoutSeconds"`
	Keys          []catalog.KeyStatus `json:"keys"`
}

func (m *modelsReport) load() error {
	cfg, agent, err := m.sys.loadAgent(m.agentID)
	if err != nil {
		return err
	}
	m.agent = agent
	m.secrets.Add(cfg.Secrets...)
	m.catalog = catalog.New(cfg, &m.secrets)
	return nil
}

func (m *modelsReport) view(e catalog.Entry) modelView {
	return modelView{
		Ref: e.Ref, Name: e.Model.Name, Alias: e.Alias, Default: e.Default, Usable: e.Usable, Problem: m.secrets.Mask(e.Problem),
		API: e.Model.API, BaseURL: m.secrets.Mask(catalog.Address(e.Model.BaseURL)),
		ContextWindow: e.Model.ContextWindow, WindowSource: e.Model.WindowSource, MaxTokens: e.Model.MaxTokens,
		Reasoning: e.Model.Reasoning, Images: e.Model.Images, Price: e.Model.Price,
		FirstToken: e.Model.FirstTokenTimeout.Seconds(), Idle: e.Model.IdleTimeout.Seconds(),
		Keys: append([]catalog.KeyStatus{}, e.Keys...),
	}
}

func (m *modelsReport) list(ctx context.Context, all bool) error {
	if err := m.load(); err != nil {
		return err
	}
	list := m.catalog.List
	if all {
		list = m.catalog.ListAll
	}
	views := []modelView{}
	for _, e := range list(ctx, m.agent) {
		views = append(views, m.view(e))
	}
	if err := ctx.Err(); err != nil {
		return err
	}
	if m.asJSON {
		return printJSON(m.sys.Stdout, map[string]any{"count": len(views), "models": views})
	}
	if len(views) == 0 {
		fmt.Fprintln(m.sys.Stderr, m.view(m.catalog.Inspect(ctx, m.agent, "")).Problem)
		return nil
	}

	var text strings.Builder
	table := tabwriter.NewWriter(&text, 0, 0, 2, ' ', 0)
	fmt.Fprintln(table, "MODEL\tWINDOW\t$/M IN, OUT\tKEY\tNOTES")
	var problems []string
	told := map[string]bool{}
	for _, v := range views {
		fmt.Fprintf(table, "%s\t%s\t%s\t%s\t%s\n", v.Ref, v.window(), v.price(), v.key(), v.notes())
		// With --all, a missing key is the rule, and the table shows it.
		if v.Problem != "" && !told[v.Problem] && (!all || len(v.Keys) > 0 || v.API == "") {
			told[v.Problem], problems = true, append(problems, v.Ref+": "+v.Problem)
		}
	}
	if err := table.Flush(); err != nil {
		return err
	}
	if len(problems) > 0 {
		fmt.Fprintf(&text, "\n%s\n", strings.Join(problems, "\n"))
	}
	_, err := io.WriteString(m.sys.Stdout, texts.Printable(text.String()))
	return err
}

func (m *modelsReport) status(ctx context.Context) error {
	if err := m.load(); err != nil {
		return err
	}
	model, fallbacks := m.view(m.catalog.Inspect(ctx, m.agent, "")), []modelView{}
	model.Default = true
	for _, ref := range m.agent.Model.Fallbacks {
		fallbacks = append(fallbacks, m.view(m.catalog.Inspect(ctx, m.agent, ref)))
	}
	err := ctx.Err()
	switch {
	case err != nil:
	case m.asJSON:
		err = printJSON(m.sys.Stdout, map[string]any{"agent": m.agent.ID, "model": model, "fallbacks": fallbacks})
	case model.Ref == "":
		return &exitError{status: exitFailed, err: &catalog.Error{Message: model.Problem}}
	default:
		parts := []string{model.describe("Model")}
		for _, v := range fallbacks {
			parts = append(parts, v.describe("Fallback"))
		}
		_, err = io.WriteString(m.sys.Stdout, texts.Printable(strings.Join(parts, "\n")))
	}
	if err == nil && !model.Usable {
		return errReported
	}
	return err
}

func (v modelView) describe(role string) string {
	var text strings.Builder
	row := func(label, format string, args ...any) {
		fmt.Fprintf(&text, "%-10s%s\n", label, fmt.Sprintf(format, args...))
	}
	row(role, "%s", v.Ref)
	if v.API != "" {
		row("Address", "%s (%s)", v.BaseURL, v.API)
		row("Window", "%d tokens (%s), replies up to %d", v.ContextWindow, v.WindowSource, v.MaxTokens)
		row("Timeouts", "first token %s, idle %s", timeoutText(v.FirstToken), timeoutText(v.Idle))
		if v.Price.Unknown || v.Price.Free() {
			row("Price", "none known; only ceilings in tokens apply")
		} else {
			row("Price", "$%g in, $%g out for a million tokens", v.Price.Input, v.Price.Output)
		}
	}
	for _, k := range v.Keys {
		state := string(k.State)
		if !k.Expires.IsZero() {
			state += ", expiry " + k.Expires.Format(time.RFC3339)
		}
		row("Key", "%s: %s", k.Source, strings.TrimSuffix(state+"; "+k.Detail, "; "))
	}
	if v.Problem != "" {
		row("Problem", "%s", v.Problem)
	} else if len(v.Keys) == 0 {
		row("Key", "none")
	}
	return text.String()
}

func timeoutText(seconds float64) string {
	if seconds == 0 {
		return "unlimited"
	}
	return fmt.Sprintf("%.0f s", seconds)
}

func (v modelView) window() string {
	switch {
	case v.ContextWindow == 0:
		return "-"
	case v.WindowSource == "default":
		return strconv.Itoa(v.ContextWindow) + "?"
	}
	return strconv.Itoa(v.ContextWindow)
}

func (v modelView) price() string {
	if v.Price.Unknown || v.Price.Free() {
		return "-"
	}
	return fmt.Sprintf("%g, %g", v.Price.Input, v.Price.Output)
}

// key names the first key that would be tried, and counts the rest.
func (v modelView) key() string {
	first, count := "", 0
	for _, k := range v.Keys {
		if k.Usable() {
			first, count = cmp.Or(first, k.Source), count+1
		}
	}
	if count > 1 {
		return fmt.Sprintf("%s +%d", first, count-1)
	}
	return cmp.Or(first, "-")
}

func (v modelView) notes() string {
	var notes []string
	note := func(applies bool, text string) {
		if applies {
			notes = append(notes, text)
		}
	}
	note(v.Default, "default")
	note(!v.Usable, "not usable")
	note(v.Alias != "", "alias "+v.Alias)
	note(v.Images, "images")
	note(v.Reasoning, "reasoning")
	return strings.Join(notes, ", ")
}
