package migrate

import (
	"cmp"
	"errors"
	"slices"
	"strings"

	"chela/internal/app/builtin"
	"chela/internal/base/texts"
	"chela/internal/chat/platforms"
	"chela/internal/config"
	"chela/internal/config/json5"
)

// converter rewrites OpenClaw's config, in memory, into one that chela loads.
type converter struct {
	*migration
	root      *node
	validator *config.Validator
	dotenv    []byte         // the .env that drafts are loaded with
	theirs    *config.Config // the result of the last load of root
	ignored   []string
}

func (c *converter) convert(paired pairings, approved approvals) error {
	c.loadVariables()
	for _, key := range []string{"$schema", "meta", "wizard"} {
		take(c.root, key)
	}
	c.normalize()
	c.reportLostModels()
	c.pointPathsAtSource()
	c.convertStores()
	c.convertVoice()
	c.convertBrowser()
	mailboxes := members(find(c.root, "plugins", "entries", "imap", "config", "accounts"))
	c.convertPlugins()
	c.convertChannels()
	c.convertMail(mailboxes) // after the other channels' defaults for groups, which email does not take
	c.convertMatrix()
	c.convertSandboxTools()
	if servers := take(c.root, "mcpServers"); servers != nil {
		c.report.skip("mcpServers", "neither program reads that key; in chela's config, put the same entries under mcp.servers")
	}
	commandSenders := take(c.root, "commands", "allowFrom")
	if find(c.root, "agents", "defaults", "memoryInPrompt") == nil {
		put(c.root, boolean(true), "agents", "defaults", "memoryInPrompt")
	}
	if err := c.repair(); err != nil {
		return err
	}
	c.findOtherModels()
	c.chooseOwners(paired, commandSenders)
	c.tightenExec(approved)
	if slices.Sort(c.ignored); len(c.ignored) > 0 {
		c.report.skip("settings that chela lacks", strings.Join(slices.Compact(c.ignored), ", "))
	}
	return nil
}

// loadVariables loads OpenClaw's config once, to learn its variables and the secrets in settings that will be
// removed. It leaves out the secret providers, since their paths have not been rewritten yet.
func (c *converter) loadVariables() {
	rest := &node{Kind: json5.Object, Children: slices.Clone(c.root.Children)}
	take(rest, "secrets")
	document, _ := render(rest)
	c.theirs, _ = config.NewValidator(c.Env, builtin.Registry(), c.dotenv).Load(document)
	c.app.Secrets.Add(c.theirs.Secrets...)
}

// convertStores handles the settings that tell OpenClaw to keep its own files somewhere else.
func (c *converter) convertStores() {
	if rel, ok := c.sourceRelative(textAt(c.root, "cron", "store")); ok {
		c.jobsFile = rel
	}
	elsewhere := func(setting *node, usual, what string) {
		if setting != nil && !strings.HasSuffix(strings.TrimRight(strings.ReplaceAll(setting.Text, `\`, "/"), "/"), usual) {
			c.report.skip(what, "they are at "+setting.Text+"; copy them to "+usual+" in OpenClaw's folder, and run this again")
		}
	}
	if moved := take(c.root, "cron", "store"); c.jobsFile == "" {
		elsewhere(moved, "cron/jobs.json", "the cron jobs")
	}
	if moved := take(c.root, "session", "store"); !strings.HasSuffix(textAt(moved), "agents/main/sessions/sessions.json") {
		elsewhere(moved, "agents/{agentId}/sessions/sessions.json", "the sessions")
	}
	for id, agent := range c.agents() {
		elsewhere(take(agent, "agentDir"), "agents/"+id+"/agent", "the credentials of "+id)
	}
}

func (c *converter) load() ([]config.Finding, map[int]nodePath) {
	document, lines := render(c.root)
	cfg, findings := c.validator.Load(document)
	c.theirs = cfg
	c.app.Secrets.Add(cfg.Secrets...)
	return findings, lines
}

// repair removes the settings that chela would refuse or would warn about at every start, until the config loads
// cleanly.
func (c *converter) repair() error {
	const maxRounds = 50 // a load reports only so many problems, and one may hide another
	for range maxRounds {
		findings, lines := c.load()
		if !slices.ContainsFunc(findings, func(f config.Finding) bool { return f.Fatal || f.Ignored }) {
			for _, f := range findings {
				if f.Key != "" {
					c.report.needsReview(f.Key, f.Message)
				}
			}
			return nil
		}
		for _, f := range findings {
			t := lines[f.Line]
			switch {
			case !f.Fatal && !f.Ignored:
			case len(t) < 2 || f.File != c.paths.Config:
				if f.Fatal && f.Kind != config.TooMany {
					return errors.New(f.String())
				}
			case !isAttached(t): // it was removed along with an earlier finding's setting
			case f.WantsList && (t.last().Kind == json5.String || t.last().Kind == json5.Number):
				put(t.last(), list(t.last().Text))
			case f.Fatal, f.BadValue:
				c.report.skip(f.Key, strings.TrimSuffix(skipReason(f)+", "+c.removeSetting(t, f.AffectsAccess), ", "))
			default:
				c.ignored = append(c.ignored, f.Key)
				drop(t)
			}
		}
	}
	return errors.New("it has too many settings that chela cannot use")
}

// skipReason returns a finding's message without its advice, which is meant for somebody who is editing the file.
func skipReason(f config.Finding) string {
	cause, _ := texts.SplitAdvice(f.Message)
	switch f.Kind {
	case config.UnsupportedRestriction:
		return "chela lacks this restriction"
	case config.UnsetVariable:
		return cause + " (put it in chela's .env and run this again)"
	}
	return cause
}

func isAttached(t nodePath) bool {
	for i := 1; i < len(t); i++ {
		if !slices.Contains(t[i-1].Children, t[i]) {
			return false
		}
	}
	return true
}

// drop removes a node, and its top-level section if that is left empty. Deeper objects stay, because an empty one can
// have a meaning, such as a group that is listed.
func drop(t nodePath) {
	cut(t[len(t)-2], t.last())
	if len(t) == 3 && len(t[1].Children) == 0 {
		cut(t[0], t[1])
	}
}

// convertVoice maps the OpenAI-compatible speech services, which are the only ones that chela has.
func (c *converter) convertVoice() {
	endpoint := func(key string, from *node) bool {
		provider := find(c.root, "models", "providers", cmp.Or(textAt(from, "provider"), "openai"))
		address, apiKey := cmp.Or(find(from, "baseUrl"), find(provider, "baseUrl")), cmp.Or(find(from, "apiKey"), find(provider, "apiKey"))
		if name := textAt(from, "provider"); name == "" || name == "openai" {
			address, apiKey = cmp.Or(address, text("https://api.openai.com/v1")), cmp.Or(apiKey, text("${OPENAI_API_KEY}"))
		}
		if address != nil {
			put(c.root, address, "speech", key, "baseUrl")
			put(c.root, apiKey, "speech", key, "apiKey")
			put(c.root, find(from, "model"), "speech", key, "model")
		}
		return address != nil
	}

	tts := cmp.Or(take(c.root, "tts"), take(c.root, "messages", "tts"))
	auto, openai := textAt(tts, "auto"), cmp.Or(find(tts, "providers", "openai"), find(tts, "openai"))
	if auto == "" && textAt(tts, "enabled") == "true" {
		auto = "always"
	}
	if provider := textAt(tts, "provider"); provider == "openai" || provider == "" && openai != nil {
		endpoint("speak", openai)
		put(c.root, cmp.Or(find(openai, "speakerVoice"), find(openai, "voice")), "speech", "voice")
		put(c.root, text(strings.Replace(cmp.Or(auto, "off"), "off", "tagged", 1)), "speech", "auto")
	} else if tts != nil {
		c.report.skip("spoken replies", "chela speaks only through an OpenAI-compatible service; see speech.speak")
	}

	audio := take(c.root, "tools", "media", "audio")
	models := members(find(audio, "models"))
	for _, shared := range members(find(c.root, "tools", "media", "models")) {
		if slices.Contains(textsAt(shared, "capabilities"), "audio") {
			models = append(models, shared)
		}
	}
	if media := find(c.root, "tools", "media"); media != nil && len(media.Children) == 0 {
		take(c.root, "tools", "media")
	}
	if (audio != nil || models != nil) && textAt(audio, "enabled") != "false" && !slices.ContainsFunc(models, func(model *node) bool {
		return !slices.Contains([]string{"", "deepgram", "google", "elevenlabs"}, textAt(model, "provider")) && endpoint("transcribe", model)
	}) {
		c.report.skip("voice notes as text", "chela needs an OpenAI-compatible service to be named; see speech.transcribe")
	}
}

// convertPlugins removes the plugins section, and keeps what it says about features that are built into chela. Its
// allow and deny lists name OpenClaw's plugins, and would only keep chela's plugins from loading.
func (c *converter) convertPlugins() {
	plugins := take(c.root, "plugins")
	c.convertSearch(plugins)
	if plugins == nil {
		return
	}
	allow := textsAt(plugins, "allow")
	for _, name := range platforms.ForConfig().IDs() {
		channel := find(c.root, "channels", name)
		if channel == nil && len(members(find(plugins, "entries", name, "config"))) > 0 {
			c.report.willNotWork("the channel "+name, "is set up under plugins, where chela does not look; put its settings under channels."+name)
		}
		if channel != nil && (textAt(plugins, "enabled") == "false" || textAt(plugins, "entries", name, "enabled") == "false" ||
			slices.Contains(textsAt(plugins, "deny"), name) || len(allow) > 0 && !slices.Contains(allow, name) && textAt(channel, "enabled") != "true") {
			put(channel, boolean(false), "enabled")
		}
	}
	named := allow
	for _, entry := range members(find(plugins, "entries")) {
		named = append(named, entry.Key)
	}
	named = slices.DeleteFunc(named, func(name string) bool {
		return textAt(plugins, "entries", name, "enabled") == "false" ||
			slices.Contains(append(platforms.ForConfig().IDs(), "memory-core", "imap", "browser", "brave", "searxng", "tavily", "perplexity", "openai", "anthropic", "google", "ollama"), name)
	})
	why := "OpenClaw's plugins do not run in chela, and these lists would keep chela's own from loading"
	if slices.Sort(named); len(named) > 0 {
		why += ". You had " + strings.Join(slices.Compact(named), ", ")
	}
	c.report.skip("plugins", why)
}

func (c *converter) convertChannels() {
	policy := take(c.root, "channels", "defaults", "groupPolicy")
	for _, name := range platforms.ForConfig().IDs() {
		if channel := find(c.root, "channels", name); channel != nil && find(channel, "groupPolicy") == nil {
			put(channel, policy, "groupPolicy")
		}
	}
	if defaults := find(c.root, "channels", "defaults"); defaults != nil && len(defaults.Children) == 0 {
		take(c.root, "channels", "defaults")
	}
}

// agents returns the agents in agents.list and agents.entries, by id.
func (c *converter) agents() map[string]*node {
	agents := map[string]*node{}
	for _, agent := range slices.Concat(members(find(c.root, "agents", "list")), members(find(c.root, "agents", "entries"))) {
		if agent.Kind == json5.Object {
			agents[strings.ToLower(cmp.Or(agent.Key, textAt(agent, "id")))] = agent
		}
	}
	return agents
}

// convertSandboxTools converts OpenClaw's tool policy for sandboxed sessions. chela has no such policy, so it is
// applied to all sessions of each agent that uses a container.
func (c *converter) convertSandboxTools() {
	usual, general := textAt(c.root, "agents", "defaults", "sandbox", "mode"), find(take(c.root, "tools", "sandbox"), "tools")
	holders := c.agents()
	if len(holders) == 0 {
		holders["main"] = c.root
	}
	for id, holder := range holders {
		own := find(take(holder, "tools", "sandbox"), "tools")
		allow, deny := textsAt(cmp.Or(find(own, "allow"), find(general, "allow"))), textsAt(cmp.Or(find(own, "deny"), find(general, "deny")))
		if mode := cmp.Or(textAt(holder, "sandbox", "mode"), usual); mode != "all" && mode != "non-main" || allow == nil && deny == nil {
			continue
		}
		extend(holder, deny, "tools", "deny")
		if others := textsAt(holder, "tools", "allow"); allow != nil {
			if others != nil {
				allow = slices.DeleteFunc(allow, func(name string) bool { return !slices.Contains(others, name) })
			}
			take(holder, "tools", "alsoAllow")
			if put(holder, list(allow...), "tools", "allow"); len(allow) == 0 {
				extend(holder, []string{"*"}, "tools", "deny")
			}
		}
		c.report.needsReview("tools.sandbox.tools", "chela has no policy for containers alone, so this one now holds for all sessions of the agent "+id)
	}
}
