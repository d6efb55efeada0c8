package migrate

import (
	"encoding/json"
	"errors"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"chela/internal/app/builtin"
	"chela/internal/base/fspath"
	"chela/internal/config"
	"chela/internal/config/json5"
)

// configPlan holds the prepared changes to chela's config.
type configPlan struct {
	save  func() error
	files []string // the files in OpenClaw's folder that settings refer to, relative to that folder
	order *node    // the order of the auth profiles
}

// readConfig returns OpenClaw's config. If any part of it cannot be read, Merged is nil and none of it is imported,
// since the missing part may hold restrictions.
func (m *migration) readConfig() config.Raw {
	env := maps.Clone(m.Env)
	env["CHELA_CONFIG_PATH"] = fspath.Resolved(m.from.config)
	theirs, err := config.ReadRaw(env)
	if info, statErr := os.Stat(m.from.config); statErr == nil && info.Size() == 0 {
		err = errEmpty
	} else if statErr != nil && m.ledger.get(configImported) != "" {
		err = statErr
	}
	if err != nil {
		m.configNotImported = true
		m.report.fail("the config", err)
		return config.Raw{}
	}
	return theirs
}

// planConfig turns OpenClaw's config into one that chela loads, and merges that into chela's own.
func (m *migration) planConfig(theirs config.Raw, dotenv []byte, paired pairings, approved approvals) configPlan {
	plan := configPlan{save: func() error { return nil }}
	if theirs.Merged == nil {
		return plan
	}
	c := &converter{migration: m, root: theirs.Merged, dotenv: dotenv, validator: config.NewValidator(m.Env, builtin.Registry(), dotenv)}
	plan.order = find(take(c.root, "auth"), "order")
	c.disableSessionCleanup()
	err := c.convert(paired, approved)
	if plan.files = c.pointPathsAtState(); err == nil {
		c.explainDefaults()
		err = c.merge(theirs.Text, &plan)
	}
	if err != nil {
		m.configNotImported = true
		m.report.fail("the config", err)
	}
	return plan
}

// setting is a value that is imported whole or not at all.
type setting struct {
	keys  []string
	value *node
}

// isAtomic reports whether an object must be imported whole. Mixing its keys with chela's could send one provider's
// key to another's address, or let one bot's guests use another bot.
func isAtomic(keys []string) bool {
	return len(keys) == 2 && keys[0] == "channels" ||
		len(keys) == 3 && slices.Contains([]string{"models.providers", "mcp.servers", "secrets.providers"}, keys[0]+"."+keys[1]) ||
		slices.Contains([]string{"gateway.auth", "gateway.remote", "speech.speak", "speech.transcribe", "tools.web.search"}, strings.Join(keys, ".")) ||
		len(keys) > 2 && keys[0] == "agents" && keys[len(keys)-1] == "model"
}

func settingsOf(n *node, keys []string) (all []setting) {
	if n.Kind == json5.Null {
		return nil
	}
	if len(keys) > 0 && (n.Kind != json5.Object || len(n.Children) == 0 || isAtomic(keys)) {
		return []setting{{keys, n}}
	}
	for _, child := range n.Children {
		all = append(all, settingsOf(child, append(slices.Clip(keys), child.Key))...)
	}
	return all
}

// merge computes chela's new config file. If chela has no config yet, it starts from the text of OpenClaw's, to keep
// the comments.
func (c *converter) merge(theirText string, plan *configPlan) error {
	ours, err := config.ReadRaw(c.Env)
	if err != nil {
		return err
	}
	main, err := json5.Parse(ours.Text)
	if err != nil {
		return err
	}
	document := ours.Text
	if strings.TrimSpace(document) == "{}" {
		document = theirText
	}
	c.matchAgentForm(ours.Merged)
	before, seen := fingerprint(main), map[string]bool{}
	var records []func()
	for _, s := range settingsOf(c.root, nil) {
		name, _ := json.Marshal(s.keys) // strings always encode
		seen[string(name)] = true
		it := item{"config " + string(name), fingerprint(s.value), fingerprint(find(ours.Merged, s.keys...))}
		v := c.mergeSetting(main, ours.Merged, s, it)
		records = append(records, func() {
			c.ledger.record(it, v)
			c.report.tally(&c.report.Settings, v, "the setting "+strings.Join(s.keys, "."))
		})
	}
	for _, name := range c.ledger.missing("config ", seen) {
		var keys []string
		if json.Unmarshal([]byte(name), &keys) != nil || find(c.root, keys...) != nil || fingerprint(find(main, keys...)) != c.ledger.get("config "+name) {
			continue
		}
		// Objects that this leaves empty are removed too, so that an agent does not stay behind without its
		// restrictions.
		for n := len(keys); n > 0 && find(c.root, keys[:n]...) == nil && (n == len(keys) || len(members(find(main, keys[:n]...))) == 0); n-- {
			take(main, keys[:n]...)
		}
		records = append(records, func() { c.ledger.set("config "+name, ""); c.report.Settings.Removed++ })
	}

	changed := fingerprint(main) != before
	if changed {
		document = editToMatch(document, main)
		if err := c.useMerged(document); err != nil {
			return err
		}
	}
	plan.save = func() error {
		if changed && !c.DryRun {
			if err := config.Rewrite(c.Env, ours, document); err != nil {
				return err
			}
		}
		for _, record := range records {
			record()
		}
		return nil
	}
	return nil
}

// mergeSetting decides what to do with one setting, and writes it to main if it is imported. main is chela's main
// config file, and whole is that file with its includes.
func (c *converter) mergeSetting(main, whole *node, s setting, it item) action {
	v, key := c.ledger.decide(it), s.keys[len(s.keys)-1]
	for i := range s.keys {
		if above := find(whole, s.keys[:i]...); above != nil && above.Kind != json5.Object && v.writes() {
			return conflict // chela's config has a bare value in place of the enclosing object
		}
	}
	switch {
	case s.value.Kind == json5.Object && len(s.value.Children) == 0 && it.ours != "":
		return unchanged
	case v == conflict && key == "deny": // what either side forbids stays forbidden
		extend(main, textsAt(s.value), s.keys...)
		return update
	case v == update && fingerprint(find(main, s.keys...)) != it.ours:
		return conflict // the user has moved it to a file of its own
	case v.writes():
		put(main, s.value, s.keys...)
	}
	if v == add && key == "ownerAllowFrom" { // this key replaces the owners that allowFrom implied, so they are added to it
		for _, account := range c.cfg.ChannelAccounts() {
			for _, id := range c.cfg.Owners(account) {
				extend(main, []string{account.Channel + ":" + id}, s.keys...)
			}
		}
	}
	return v
}

// matchAgentForm converts OpenClaw's agents to agents.list or agents.entries, whichever chela's config uses, since an
// id may not be in both.
func (c *converter) matchAgentForm(ours *node) {
	if find(ours, "agents", "entries") != nil {
		for _, agent := range members(take(c.root, "agents", "list")) {
			put(c.root, agent, "agents", "entries", strings.ToLower(textAt(take(agent, "id"))))
		}
	} else if entries := find(c.root, "agents", "entries"); entries != nil && find(ours, "agents", "list") != nil {
		agents := list()
		for _, agent := range take(c.root, "agents", "entries").Children {
			put(agent, text(agent.Key), "id")
			agent.Key, agents.Children = "", append(agents.Children, agent)
		}
		put(c.root, agents, "agents", "list")
	}
}

// useMerged checks that the merged config loads, and makes it the migration's config.
func (c *converter) useMerged(document string) error {
	cfg, findings := c.validator.Load(document)
	var problems []error
	for _, f := range findings {
		if f.Fatal {
			problems = append(problems, errors.New(f.Key+": "+f.Message))
		}
	}
	if problems != nil {
		return errors.Join(errors.New("it does not fit with what is in "+filepath.Base(c.paths.Config)+" already; change that, or move it away"), errors.Join(problems...))
	}
	c.cfg = cfg
	return nil
}
