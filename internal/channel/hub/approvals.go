package hub

import (
	"context"
	"fmt"
	"strings"

	"chela/internal/approval"
	"chela/internal/texts"
	"chela/internal/work"
)

// askAgain covers the requests that parked a run just before a crash. Those that were sent are not sent twice.
func (h *Hub) askAgain(ctx context.Context) {
	requests, err := h.app.Approvals(ctx)
	if err != nil {
		h.log.Warn("the waiting approvals cannot be read", "error", err)
	}
	for _, request := range requests {
		h.ask(request)
	}
}

// ask shows a request for approval in the chat that its run came from.
func (h *Hub) ask(request approval.Request) {
	run, err := h.app.Store().Record(request.RunID)
	if err != nil || run.Input.Route.Channel == "" {
		return
	}
	out := work.Outgoing{Route: run.Input.Route.Chat(), Text: "Approval needed: " + fenced(approval.Visible(request.Summary))}
	if request.Command != "" {
		out.Text = "Approval needed for this " + request.Kind + ":" + fenced(script(request))
	}
	labels := map[approval.Decision]string{approval.AllowOnce: "Allow once", approval.AllowAlways: "Always allow", approval.Deny: "Deny"}
	var choices []string
	for _, decision := range request.AllowedDecisions {
		choices = append(choices, string(decision))
		out.Buttons = append(out.Buttons, work.Button{Label: labels[decision], Command: "/approve " + request.ID + " " + string(decision)})
	}
	out.Text += fmt.Sprintf("Or write `/approve %s %s`.", request.ID, strings.Join(choices, "|"))
	if _, err := h.app.Store().Enqueue("approval:"+request.ID, request.RunID, out); err != nil {
		h.log.Warn("a request for approval could not be sent", "run", request.RunID, "error", err)
	}
}

// script shows a command line by line, so that a real line break cannot be taken for a typed `\n`.
func script(request approval.Request) string {
	lines := strings.Split(request.Command, "\n")
	if request.Cwd != "" {
		lines = append(lines, "# in "+request.Cwd)
	}
	for i := range lines {
		lines[i] = approval.Visible(lines[i])
	}
	return strings.Join(lines, "\n")
}

// fenced shows text as it is, on lines of its own.
func fenced(text string) string { return "\n" + texts.Fenced(text) + "\n" }
