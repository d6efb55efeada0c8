package migrate

import (
	"cmp"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"

	"chela/internal/base/fspath"
	"chela/internal/base/texts"
	"chela/internal/chat/platforms"
	"chela/internal/config"
	"chela/internal/model/catalog"
	"chela/internal/tools/cron"
	"chela/internal/tools/skill"
)

// This file finds the imported models, skills and jobs that will not work as they did in OpenClaw. It contacts no
// server and runs no program.

func (m *migration) catalog() *catalog.Catalog {
	if m.models == nil {
		m.models = catalog.New(m.appConfig(m.cfg), m.app.Secrets)
	}
	return m.models
}

func (m *migration) checkModels() {
	if m.configNotImported {
		return // the models in the config did not come from OpenClaw
	}
	for _, agent := range m.cfg.AllAgents() {
		refs := slices.Concat([]string{agent.Model.Primary}, agent.Model.Fallbacks, slices.Sorted(maps.Keys(agent.Models)), m.otherModels)
		for _, ref := range refs {
			if ref == "" || strings.HasSuffix(ref, "*") {
				continue
			}
			if err := m.catalog().Check(agent, ref); err != nil {
				m.report.willNotWork("the model "+ref, m.withStatePaths(err.Error()))
			}
		}
	}
}

// withStatePaths replaces the scratch folder in a dry run's message with the state folder that a real migration would
// name.
func (m *migration) withStatePaths(message string) string {
	return strings.ReplaceAll(message, m.scratch, m.paths.State)
}

// findOtherModels notes the models that the config names for single purposes, such as heartbeats.
func (c *converter) findOtherModels() {
	walk(nodePath{c.root}, func(t nodePath) {
		keys := t.keys()
		at := slices.Index(keys, "model")
		if at > 0 && t.last().Text != "" && slices.Contains([]string{"heartbeat", "subagents", "compaction", "memoryFlush"}, keys[at-1]) ||
			at == 3 && keys[0] == "hooks" && keys[1] == "mappings" {
			c.otherModels = append(c.otherModels, t.last().Text)
		}
	})
}

// reportLostModels reports the models that are set for features that chela lacks. It must run before those settings
// are removed.
func (c *converter) reportLostModels() {
	if stray := find(c.root, "model"); stray != nil {
		if ref := cmp.Or(stray.Text, textAt(stray, "primary"), textAt(stray, "name")); ref != "" {
			c.report.willNotWork("the model "+ref, "is named at the top of the config, where chela does not look; put it in agents.defaults.model")
		}
	}
	holders := append(slices.Collect(maps.Values(c.agents())), find(c.root, "agents", "defaults"))
	for _, key := range strings.Fields("imageModel pdfModel voiceModel utilityModel decisionModel imageGenerationModel musicGenerationModel videoGenerationModel mediaModels") {
		for _, holder := range holders {
			if setting := find(holder, key); setting != nil {
				walk(nodePath{setting}, func(t nodePath) {
					if ref := t.last().Text; strings.Contains(ref, "/") {
						c.report.willNotWork("the model "+ref, "is not used as "+key+", a setting that chela lacks")
					}
				})
			}
		}
	}
}

func (m *migration) checkJob(label string, job cron.Job) {
	agent, err := m.cfg.Agent(job.AgentID)
	if err != nil {
		return // the job is chela's own, and was kept in place of OpenClaw's
	}
	if ref := job.Payload.Model; ref != "" {
		if err := m.catalog().Check(agent, ref); err != nil {
			m.report.willNotWork(label, "its model "+ref+" cannot be used: "+m.withStatePaths(err.Error()))
		}
	}
	channel := strings.ToLower(job.Delivery.Channel)
	_, on := m.cfg.ChannelAccount(channel, job.Delivery.AccountID)
	switch {
	case job.Delivery.Mode != "announce" || channel == "" || channel == "last" || on:
	case slices.Contains(platforms.ForConfig().IDs(), channel):
		m.report.willNotWork(label, "reports to "+channel+", where that account is not switched on")
	default:
		m.report.willNotWork(label, "reports to "+channel+", which chela lacks; change that with `chela cron edit`")
	}
	for _, name := range job.Payload.ToolsAllow {
		if skill.IsOpenClawTool(name) {
			m.report.willNotWork(label, "lists the tool "+name+", which chela lacks")
		}
	}
	m.checkInstructions(label, job.Text(), config.EnvFrom(m.skillsOf(agent).CommandEnv(m.app.Secrets)))
}

// skillsOf loads an agent's skills. A dry run has copied nothing, so it reads them where OpenClaw has them.
func (m *migration) skillsOf(agent config.Agent) *skill.Set {
	if set, ok := m.skills[agent.ID]; ok {
		return set
	}
	cfg := m.appConfig(m.cfg)
	if m.DryRun {
		uncopied := func(path string) string {
			if rel, _ := filepath.Rel(m.paths.State, path); fspath.Within(m.paths.State, path) && exists(m.from.path(rel)) {
				return m.from.path(rel)
			}
			return path
		}
		dirs := []string{m.from.path("skills")}
		for _, dir := range cfg.Skills.Load.ExtraDirs {
			dirs = append(dirs, uncopied(dir))
		}
		agent.Workspace, cfg.Skills.Load.ExtraDirs = uncopied(agent.Workspace), slices.DeleteFunc(dirs, func(dir string) bool { return !exists(dir) })
	}
	m.skills[agent.ID] = skill.NewLibrary().Load(cfg, agent, agent.Workspace)
	return m.skills[agent.ID]
}

func (m *migration) checkSkills() {
	var named []string // the skills that the config says to use
	for key, entry := range m.cfg.Skills.Entries {
		if entry.Enabled {
			named = append(named, key)
		}
	}
	named = append(named, m.cfg.Skills.AllowBundled...)
	found := map[string]bool{}
	for _, agent := range m.cfg.AllAgents() {
		set := m.skillsOf(agent)
		named = append(named, agent.Skills...)
		env := config.EnvFrom(set.CommandEnv(m.app.Secrets))
		for _, s := range set.All() {
			found[strings.ToLower(s.Name)], found[strings.ToLower(s.Key)] = true, true
			if s.Source != skill.SourceBundled {
				m.checkSkill(s, env)
			}
		}
		for _, p := range set.Problems() {
			found[strings.ToLower(filepath.Base(filepath.Dir(p.Path)))] = true
			m.report.willNotWork("the skill at "+p.Path, p.Reason)
		}
	}
	slices.Sort(named)
	for _, name := range named {
		if !found[strings.ToLower(name)] {
			m.report.willNotWork("the skill "+name, "was not found. OpenClaw's bundled skills are not copied; `chela skills install FOLDER` adds one")
		}
	}
}

func (m *migration) checkSkill(s skill.Skill, env config.Env) {
	byChoice := func(r skill.Reason) bool { return slices.Contains([]string{"shadowed", "disabled", "agent"}, r.Kind) }
	if slices.ContainsFunc(s.Reasons, byChoice) {
		return
	}
	label := "the skill " + s.Name
	for _, reason := range slices.Concat(s.Reasons, s.Warnings) {
		m.report.willNotWork(label, strings.TrimSuffix(reason.Text+"; "+reason.Fix, "; "))
	}
	if s.Eligible {
		m.checkInstructions(label, skillText(filepath.Dir(s.Path)), env)
	}
}

// skillText joins the text of a skill's instructions and scripts, leaving out large files.
func skillText(dir string) string {
	const maxFiles, maxFileBytes = 200, 256 << 10
	var all strings.Builder
	seen := 0
	_ = filepath.WalkDir(fspath.Resolved(dir), func(path string, entry fs.DirEntry, err error) error { // unreadable files are not checked
		if seen++; err != nil || seen > maxFiles {
			return fs.SkipAll
		}
		if entry.Name() == "node_modules" || entry.IsDir() && strings.HasPrefix(entry.Name(), ".") {
			return fs.SkipDir
		}
		used := strings.EqualFold(entry.Name(), "SKILL.md") || slices.Contains([]string{".sh", ".py", ".js", ".mjs", ".ts"}, filepath.Ext(path))
		if info, err := entry.Info(); used && err == nil && info.Mode().IsRegular() && info.Size() <= maxFileBytes {
			data, _ := os.ReadFile(path)
			all.WriteString(texts.DecodeLossy(data) + "\n")
		}
		return nil
	})
	return all.String()
}

var (
	openClawFolder  = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`[/\\]\.(openclaw|clawdbot|moltbot)\b`) })
	openClawCommand = sync.OnceValue(func() *regexp.Regexp {
		return regexp.MustCompile(`\b(openclaw|clawdbot|moltbot) (agent|browser|channels|config|cron|doctor|gateway|memory|message|models|nodes|sessions|skills|status|system)\b`)
	})
	openClawTool = sync.OnceValue(func() *regexp.Regexp {
		return regexp.MustCompile("\\b(browser|canvas|nodes|tts|image_generate|apply_patch)`? tool\\b")
	})
)

// checkInstructions searches the text of a skill or job for things that exist only in OpenClaw. env holds the
// variables that commands get.
func (m *migration) checkInstructions(label, text string, env config.Env) {
	if openClawFolder().MatchString(text) {
		m.report.willNotWork(label, "names a path in OpenClaw's folder, which chela's sandbox hides; change it to the copy in "+m.paths.State)
	}
	if command := openClawCommand().FindString(text); command != "" {
		m.report.willNotWork(label, "runs `"+command+"`, which does not reach chela")
	}
	if tool := openClawTool().FindStringSubmatch(text); tool != nil {
		m.report.willNotWork(label, "uses the tool "+tool[1]+", which chela lacks")
	}
	words := strings.FieldsFunc(text, func(r rune) bool { return (r < 'A' || r > 'Z') && (r < '0' || r > '9') && r != '_' })
	for _, name := range words {
		if strings.Contains(name, "_") && m.cfg.Env[name] != "" && env[name] == "" {
			m.report.willNotWork(label, "mentions "+name+", which commands get only if you add it to tools.exec.passEnv")
		}
	}
}
