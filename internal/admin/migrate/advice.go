package migrate

import (
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"strings"

	"chela/internal/app/setup"
	"chela/internal/base/fspath"
	"chela/internal/base/texts"
	"chela/internal/chat/platforms"
	"chela/internal/config"
	"chela/internal/tools/mcp"
)

const sandboxNotice = "The sandbox is on. Tools write only to the workspace and temporary folders, and cannot read credentials; " +
	"for more, the agent asks you. See agents.defaults.sandbox (writable, or mode: \"off\")."

// explainDefaults reports the settings that OpenClaw's config leaves unset and whose defaults differ in chela.
func (c *converter) explainDefaults() {
	older := !fspath.Exists(c.from.path(stateDatabase))
	chats := slices.ContainsFunc(platforms.ForConfig().IDs(), func(name string) bool { return find(c.root, "channels", name) != nil })
	for _, d := range []struct {
		applies   bool
		key, text string
	}{
		{true, "agents.defaults.sandbox.mode", sandboxNotice},
		{chats, "tools.toolsBySender", "Guests get the web tools only: no files, commands or memory (tools.toolsBySender)."},
		{chats, "session.dmScope", "Each guest has a session of their own, not the main one (session.dmScope)."},
		{true, "agents.defaults.timeoutSeconds", "A run may take 10 minutes, not 48 hours (agents.defaults.timeoutSeconds)."},
		{true, "spending", "Jobs and heartbeats stop for the day at 20 million tokens or $20 (spending.unattendedPerDay)."},
		{older, "session.reset", "Sessions do not start afresh at 04:00 each day (session.reset)."},
		{older, "messages.queue.mode", "A message to a busy session steers its run, and does not wait (messages.queue.mode)."},
		{older && chats && c.theirs.Agents.Defaults.Heartbeat.Every.Value() > 0, "agents.defaults.heartbeat.target",
			"A heartbeat's alerts go to your chat (agents.defaults.heartbeat.target)."},
		{!older && len(c.agents()) > 1, "tools.sessions.visibility", "An agent does not see other agents' sessions (tools.sessions.visibility)."},
	} {
		if d.applies && find(c.root, strings.Split(d.key, ".")...) == nil {
			c.report.Differences = append(c.report.Differences, d.text)
		}
	}
	if textAt(c.root, "agents", "defaults", "sandbox", "mode") == "off" {
		c.report.Differences = slices.Insert(c.report.Differences, 0,
			"The sandbox is off, as your config says. chela's own needs no Docker: unset agents.defaults.sandbox.mode to have it.")
	}

	saved, _ := config.ReadDotenv(c.dotenv) // the config has loaded with it
	if len(saved.Vars) > 0 {
		c.report.Differences = append(c.report.Differences, "Commands get a variable of .env only if a skill asks for it or tools.exec.passEnv names it.")
	}
	fromShell := map[string]bool{}
	walk(nodePath{c.root}, func(t nodePath) {
		for name := range c.Env {
			used := strings.Contains(t.last().Text, "${"+name+"}") || strings.Contains(t.last().Text, "${"+name+":-")
			if _, ok := saved.Vars[name]; used && !ok && name != "HOME" && name != "PATH" {
				fromShell[name] = true
			}
		}
	})
	if len(fromShell) > 0 {
		c.report.needsReview(strings.Join(slices.Sorted(maps.Keys(fromShell)), ", "), "set by this shell alone; a service needs them in chela's .env")
	}
}

// addNextSteps adds the owners to the report, and the steps that keep OpenClaw and chela from interfering with each
// other.
func (m *migration) addNextSteps(running bool) {
	r := m.report
	if m.configNotImported && len(r.Differences) == 0 {
		r.Differences = []string{sandboxNotice}
	}
	conflicts := []string{fmt.Sprintf("listen on port %d", m.cfg.Gateway.Port)}
	accounts := m.cfg.ChannelAccounts()
	if r.Owners = slices.Clone(m.cfg.Commands.OwnerAllowFrom); len(accounts) > 0 {
		if conflicts = append(conflicts, "take the same bot's messages"); len(r.Owners) == 0 && !slices.ContainsFunc(accounts, config.ChannelAccount.Personal) {
			r.needsReview("the owner", "no chat account is named as yours; set commands.ownerAllowFrom to channel:id")
		}
	}
	for _, name := range slices.Sorted(maps.Keys(m.cfg.MCP.Servers)) { // Two programs cannot share a refresh token.
		if err := mcp.SignInProblem(m.cfg, name); err != nil && m.cfg.MCP.Servers[name].Enabled {
			r.needsReview("mcp.servers."+name, err.Error())
		}
	}
	for _, account := range accounts {
		if c, missing := account.MissingCredential(); missing && !c.ReceiveOnly {
			r.needsReview(account.Name(), "has no "+c.Name+"; put "+c.Variable+" in chela's .env")
		}
	}
	m.explainLinks(accounts)
	if r.Jobs.Found > 0 {
		conflicts = append(conflicts, "run the cron jobs, which then run twice")
	}
	both := texts.List(conflicts, "and")
	switch {
	case r.DryRun:
		r.Next = []string{"Stop OpenClaw (`openclaw gateway stop`), or both gateways will " + both + ".", "Run this again without --dry-run."}
	case running:
		r.Next = []string{"Stop OpenClaw now (`openclaw gateway stop`): chela's gateway is running and takes all this up, so both " + both + ".",
			"Run this again for what was said meanwhile, and then `chela doctor`."}
	default:
		r.Next = []string{"Stop OpenClaw (`openclaw gateway stop`), or both gateways will " + both + ".",
			"If it was still running, run this again for what was said meanwhile.", "Check with `chela doctor`. Then `chela` chats here, and `chela gateway install` keeps the bots and jobs running."}
	}
}

// explainLinks names the accounts that have to be linked to a phone again. OpenClaw's keys are in another library's format,
// and two programs cannot be the same device.
func (m *migration) explainLinks(accounts []config.ChannelAccount) {
	for _, platform := range m.cfg.Platforms {
		if platform.LinkHelp == "" {
			continue
		}
		own := slices.DeleteFunc(slices.Clone(accounts), func(a config.ChannelAccount) bool { return a.Channel != platform.ID })
		// OpenClaw needs no setting for a linked account.
		if len(own) == 0 && m.cfg.ChannelKeys(platform.ID).Enabled == nil && fspath.Exists(m.from.path(filepath.Join("credentials", platform.ID))) {
			own = m.cfg.AccountsIfEnabled(platform.ID)
		}
		for _, account := range own {
			advice := "its link cannot be carried; run `" + setup.LoginCommand(account.Channel, account.ID) + "`, and remove OpenClaw from the phone's linked devices"
			if account.Personal() {
				advice += ". It counts as your own number: linking makes you the owner, and nobody gets a pairing code. If it is the agent's alone, first set its selfChatMode to false"
			}
			m.report.needsReview(account.Name(), advice)
		}
	}
}
