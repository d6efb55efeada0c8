package migrate

import (
	"cmp"
	"context"
	"path/filepath"
	"slices"
	"strings"

	"github.com/tidwall/gjson"

	"chela/internal/api"
	"chela/internal/chat/platforms"
	"chela/internal/config"
	"chela/internal/core/approval"
	"chela/internal/store"
	"chela/internal/tools/permission"
)

// accessImporter imports the paired senders and the approved commands.
type accessImporter struct{ *migration }

// pairings are the senders that OpenClaw has approved, in the order of their approval.
type pairings struct {
	senders  []store.Pairing
	complete bool // every sender was read, so one that is missing has been revoked
}

func (m accessImporter) readPairings() pairings {
	p, failures := pairings{}, len(m.report.Failed)
	addSender := func(channel, account, entry string) {
		platform, known := platforms.ForConfig().Find(channel)
		switch id := platform.SenderID(entry); {
		case !known:
			m.report.skip("the senders paired on "+channel, "chela lacks that channel")
		case id == "" || id == "*" || platform.IsUsername(id):
			m.report.skip("the paired sender "+entry, "chela pairs by id; have them write to the bot, and approve their code")
		default:
			p.senders = append(p.senders, store.Pairing{Channel: channel, Account: strings.ToLower(cmp.Or(account, config.DefaultAccount)), Sender: id})
		}
	}
	found, err := m.from.rows(stateDatabase, "channel_pairing_allow_entries",
		`SELECT channel_key, account_id, entry FROM channel_pairing_allow_entries ORDER BY sort_order, updated_at`,
		func(row []string) error { addSender(row[0], row[1], row[2]); return nil })
	m.report.fail(stateDatabase, err)
	if !found {
		names, err := m.from.list("credentials")
		m.report.fail("credentials", err)
		slices.SortStableFunc(names, func(a, b string) int { return strings.Count(a, "-") - strings.Count(b, "-") }) // the older form first
		for _, name := range names {
			if stem, ok := strings.CutSuffix(name, "-allowFrom.json"); ok {
				channel, account, _ := strings.Cut(stem, "-")
				document, err := m.from.document(filepath.Join("credentials", name))
				m.report.fail(filepath.Join("credentials", name), err)
				for _, entry := range document.Get("allowFrom").Array() {
					addSender(channel, account, entry.String())
				}
			}
		}
	}
	p.complete = err == nil && len(m.report.Failed) == failures
	return p
}

// existsDigest is the ledger's digest for an item that has a name but no content.
const existsDigest = "there"

// importPairings imports the approved senders, all as guests. Owners are named in the config, so that one edit
// corrects a wrong guess.
func (m accessImporter) importPairings(ctx context.Context, paired pairings) {
	seen := map[string]bool{}
	for _, p := range paired.senders {
		name := strings.Join([]string{p.Channel, p.Account, p.Sender}, " ")
		if seen[name] {
			continue
		}
		seen[name] = true
		it := item{name: "pairing " + name, theirs: existsDigest}
		if _, err := m.db.ApprovedPairing(ctx, p.Channel, p.Account, p.Sender); err == nil {
			it.ours = existsDigest
		}
		m.importItem(&m.report.Senders, "the sender "+name, it, func() error { return m.db.AddPairing(ctx, p) })
	}
	for _, name := range m.ledger.missing("pairing ", seen) {
		if parts := strings.SplitN(name, " ", 3); paired.complete {
			m.report.needsReview("the sender "+parts[2], "is no longer let in by OpenClaw; `chela pairing revoke "+parts[0]+" "+parts[2]+"` does the same here")
			m.ledger.set("pairing "+name, "")
		}
	}
}

// approvals is OpenClaw's document that says which commands may run.
type approvals struct {
	gjson.Result
	damaged bool
}

func (m accessImporter) readApprovals() (a approvals) {
	name, stored := stateDatabase, false
	found, err := m.from.rows(name, "exec_approvals_config", `SELECT raw_json FROM exec_approvals_config WHERE config_key = 'current'`,
		func(row []string) (err error) {
			a.Result, err = parseDocument(row[0])
			stored = true
			return err
		})
	if !found || err == nil && !stored {
		name = "exec-approvals.json"
		a.Result, err = m.from.document(name)
	}
	if a.damaged = err != nil; a.damaged {
		m.report.fail(name, err)
		m.report.needsReview("tools.exec", "OpenClaw's approvals cannot be read, so chela asks before any command that is not on its allowlist")
	}
	return a
}

// policy returns what the document sets for an agent.
func (a approvals) policy(agent string) (security, ask string) {
	if a.damaged {
		return "allowlist", "on-miss"
	}
	agents := a.Get("agents").Map()
	holders := []gjson.Result{agents[agent], agents["*"], a.Get("defaults")}
	if agent == "main" {
		holders = slices.Insert(holders, 1, agents["default"])
	}
	for _, holder := range holders {
		security, ask = cmp.Or(security, holder.Get("security").Str), cmp.Or(ask, holder.Get("ask").Str)
	}
	return strings.ToLower(strings.TrimSpace(security)), strings.ToLower(strings.TrimSpace(ask))
}

func (m accessImporter) importRules(ctx context.Context, approved approvals) error {
	have, err := m.app.Approvals.Allowlist(ctx, "")
	if err != nil {
		return err
	}
	seen := map[string]bool{}
	for id, agent := range approved.Get("agents").ForEach {
		for _, entry := range agent.Get("allowlist").Array() {
			rule := api.AllowlistEntry{Agent: strings.ToLower(id.Str), Rule: approval.Rule{Pattern: cmp.Or(entry.Get("pattern").Str, entry.Str)}}
			if rule.Agent == "default" && !slices.Contains(m.cfg.AgentIDs(), rule.Agent) {
				rule.Agent = "main"
			}
			if rel, ok := m.sourceRelative(rule.Pattern); ok {
				rule.Pattern = filepath.Join(m.paths.State, rel)
			}
			name, label := rule.Agent+" "+rule.Pattern, "the approval of "+rule.Pattern
			if entry.Get("argPattern").Str != "" || strings.HasPrefix(rule.Pattern, "=") {
				m.report.skip(label, "it is for certain arguments only, and here would allow any; chela asks again")
			} else if err := permission.CheckPattern(rule.Pattern); err != nil {
				m.report.skip(label, err.Error())
			} else if rule.Agent != api.EveryAgent && !slices.Contains(m.cfg.AgentIDs(), rule.Agent) {
				m.report.skip(label, "the config has no agent "+rule.Agent)
			} else if !seen[name] {
				seen[name] = true
				it := item{name: "rule " + name, theirs: existsDigest}
				if slices.ContainsFunc(have, func(r api.AllowlistEntry) bool { return r.Agent == rule.Agent && r.Pattern == rule.Pattern }) {
					it.ours = existsDigest
				}
				m.importItem(&m.report.Approvals, label, it, func() error { _, err := m.app.Approvals.Allow(ctx, rule); return err })
			}
		}
	}
	for _, name := range m.ledger.missing("rule ", seen) {
		if agent, pattern, _ := strings.Cut(name, " "); !approved.damaged && !m.configNotImported {
			if _, err := m.app.Approvals.Disallow(ctx, api.AllowlistEntry{Agent: agent, ID: pattern}); err == nil { // it fails if the user has removed the rule already
				m.report.Approvals.Removed++
			}
			m.ledger.set("rule "+name, "")
		}
	}
	return nil
}
