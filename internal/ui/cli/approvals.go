package cli

import (
	"cmp"
	"context"
	"fmt"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"chela/internal/api"
	"chela/internal/core/approval"
)

func approvalsCommand(sys *System) *cobra.Command {
	var agent string
	r := &reporter{sys: sys}
	root, command := r.group("approvals", "Answer requests for approval, and see what commands may do"), r.command
	allowlist := group("allowlist", "List and change what runs without asking")
	allowlist.PersistentFlags().StringVar(&agent, "agent", "", "the agent (default every agent)")
	allowlist.AddCommand(
		command("list", "List the rules", cobra.NoArgs, func(ctx context.Context, conn api.Conn, _ []string) (fmt.Stringer, error) {
			rules, err := api.GetAllowlist.Call(ctx, conn, strings.ToLower(agent))
			return ruleList(rules), err
		}),
		command("add PATTERN", "Allow a program, by name or by a glob on its path", cobra.ExactArgs(1),
			func(ctx context.Context, conn api.Conn, args []string) (fmt.Stringer, error) {
				rule, err := api.Allow.Call(ctx, conn, api.AllowlistEntry{Agent: agent, Rule: approval.Rule{Pattern: args[0]}})
				return ruleList{rule}, err
			}),
		command("remove PATTERN|ID", "Remove a rule", cobra.ExactArgs(1), func(ctx context.Context, conn api.Conn, args []string) (fmt.Stringer, error) {
			rules, err := api.Disallow.Call(ctx, conn, api.AllowlistEntry{Agent: strings.ToLower(agent), ID: args[0]})
			return ruleList(rules), err
		}),
	)
	policy := command("policy", "Show the sandbox and the rules in force", cobra.NoArgs, func(ctx context.Context, conn api.Conn, _ []string) (fmt.Stringer, error) {
		p, err := api.GetExecPolicy.Call(ctx, conn, agent)
		return policyReport(p), err
	})
	policy.Aliases = []string{"get"}
	policy.Flags().StringVar(&agent, "agent", "", "the agent (default the default one)")
	root.AddCommand(allowlist, policy,
		command("list", "List the requests that wait", cobra.NoArgs, func(ctx context.Context, conn api.Conn, _ []string) (fmt.Stringer, error) {
			requests, err := api.ListApprovals.Call(ctx, conn, "")
			return requestList(requests), err
		}),
		command("approve ID [allow-once|allow-always|deny]", "Answer a request; allow-once unless you say", cobra.RangeArgs(1, 2), approve),
	)
	return root
}

func approve(ctx context.Context, conn api.Conn, args []string) (fmt.Stringer, error) {
	decision, err := approval.ParseDecision(append(args, string(approval.AllowOnce))[1])
	if err != nil {
		return nil, usageError("%w", err)
	}
	reply, err := api.Decide.Call(ctx, conn, api.DecideRequest{ID: args[0], Decision: decision, Follow: true})
	return decided{args[0], decision, reply}, err
}

type decided struct {
	ID       string            `json:"id"`
	Decision approval.Decision `json:"decision"`
	Reply    string            `json:"reply"`
}

func (d decided) String() string { return d.Reply }

type requestList []approval.Request

func (l requestList) String() string {
	var parts []string
	for _, r := range l {
		parts = append(parts, fmt.Sprintf("%s  %s  expires in %v\n%s", r.ID, r.SessionKey, time.Until(r.ExpiresAt).Round(time.Second), r.Describe()))
	}
	return cmp.Or(strings.Join(parts, "\n\n"), "Nothing is waiting for approval.")
}

type ruleList []api.AllowlistEntry

func (l ruleList) String() string {
	var lines []string
	for _, r := range l {
		text := r.Pattern
		if text == "" {
			text = fmt.Sprintf("exactly %q in %s", r.Command, r.Cwd)
		}
		if r.Elevated {
			text += ", outside the sandbox too"
		}
		lines = append(lines, fmt.Sprintf("%s  agent %s  %s", r.ID, r.Agent, approval.Visible(text)))
	}
	return cmp.Or(strings.Join(lines, "\n"), "The allowlist is empty.")
}

type policyReport api.ExecPolicy

func (p policyReport) String() string {
	var b strings.Builder
	line := func(name, value string) {
		if value != "" {
			fmt.Fprintf(&b, "%-10s %s\n", name+":", value)
		}
	}
	line("Agent", p.Agent)
	line("Sandbox", fmt.Sprintf("%s (mode %s)", p.Sandbox.Backend, p.Mode))
	line("Note", p.Sandbox.Problem)
	line("Network", map[bool]string{true: "open", false: "closed"}[p.Sandbox.Network])
	line("Writable", strings.Join(p.Sandbox.Writable, ", "))
	line("Hidden", strings.Join(p.Sandbox.Hidden, ", "))
	line("Commands", fmt.Sprintf("security %s, ask %s, host %s; with nobody to ask, the answer is no", p.Security, p.Ask, p.Host))
	line("Elevated", map[bool]string{true: "with the owner's approval", false: "never"}[p.Elevated])
	line("Safe bins", strings.Join(p.SafeBins, ", "))
	return b.String() + ruleList(p.Allowlist).String()
}
