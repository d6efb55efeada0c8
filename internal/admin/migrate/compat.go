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

// compatChecker finds the imported models, skills and jobs that will not work as they did in OpenClaw. It contacts no
// server and runs no program.
type compatChecker struct {
	*migration
	models *catalog.Catalog      // created on first use, after the config has been imported
	skills map[string]*skill.Set // by agent
}

func (c *compatChecker) catalog() *catalog.Catalog {
	if c.models == nil {
		c.models = catalog.New(c.appConfig(c.cfg), c.app.Secrets)
	}
	return c.models
}

func (c *compatChecker) checkModels() {
	if c.configNotImported {
		return // the models in the config did not come from OpenClaw
	}
	for _, agent := range c.cfg.AllAgents() {
		refs := slices.Concat([]string{agent.Model.Primary}, agent.Model.Fallbacks, slices.Sorted(maps.Keys(agent.Models)), c.otherModels)
		for _, ref := range refs {
			if ref == "" || strings.HasSuffix(ref, "*") {
				continue
			}
			if err := c.catalog().Check(agent, ref); err != nil {
				c.report.willNotWork("the model "+ref, c.withStatePaths(err.Error()))
			}
		}
	}
}

// withStatePaths replaces the scratch folder in a dry run's message with the state folder that a real migration would
// name.
func (c *compatChecker) withStatePaths(message string) string {
	return strings.ReplaceAll(message, c.scratch, c.paths.State)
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
	for key := range strings.FieldsSeq("imageModel pdfModel voiceModel utilityModel decisionModel imageGenerationModel musicGenerationModel videoGenerationModel mediaModels") {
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

func (c *compatChecker) checkJob(label string, job cron.Job) {
	agent, err := c.cfg.Agent(job.AgentID)
	if err != nil {
		return // the job is chela's own, and was kept in place of OpenClaw's
	}
	if ref := job.Payload.Model; ref != "" {
		if err := c.catalog().Check(agent, ref); err != nil {
			c.report.willNotWork(label, "its model "+ref+" cannot be used: "+c.withStatePaths(err.Error()))
		}
	}
	channel := strings.ToLower(job.Delivery.Channel)
	_, on := c.cfg.ChannelAccount(channel, job.Delivery.AccountID)
	switch {
	case job.Delivery.Mode != "announce" || channel == "" || channel == "last" || on:
	case slices.Contains(platforms.ForConfig().IDs(), channel):
		c.report.willNotWork(label, "reports to "+channel+", where that account is not switched on")
	default:
		c.report.willNotWork(label, "reports to "+channel+", which chela lacks; change that with `chela cron edit`")
	}
	for _, name := range job.Payload.ToolsAllow {
		if skill.IsOpenClawTool(name) {
			c.report.willNotWork(label, "lists the tool "+name+", which chela lacks")
		}
	}
	c.checkInstructions(label, job.Text(), config.EnvFrom(c.skillsOf(agent).CommandEnv(c.app.Secrets)))
}

// skillsOf loads an agent's skills. A dry run has copied nothing, so it reads them where OpenClaw has them.
func (c *compatChecker) skillsOf(agent config.Agent) *skill.Set {
	if set, ok := c.skills[agent.ID]; ok {
		return set
	}
	cfg := c.appConfig(c.cfg)
	if c.DryRun {
		uncopied := func(path string) string {
			if rel, _ := filepath.Rel(c.paths.State, path); fspath.Within(c.paths.State, path) && fspath.Exists(c.from.path(rel)) {
				return c.from.path(rel)
			}
			return path
		}
		dirs := []string{c.from.path("skills")}
		for _, dir := range cfg.Skills.Load.ExtraDirs {
			dirs = append(dirs, uncopied(dir))
		}
		agent.Workspace, cfg.Skills.Load.ExtraDirs = uncopied(agent.Workspace), slices.DeleteFunc(dirs, func(dir string) bool { return !fspath.Exists(dir) })
	}
	c.skills[agent.ID] = skill.NewLibrary().Load(cfg, agent, agent.Workspace)
	return c.skills[agent.ID]
}

func (c *compatChecker) checkSkills() {
	var named []string // the skills that the config says to use
	for key, entry := range c.cfg.Skills.Entries {
		if entry.Enabled {
			named = append(named, key)
		}
	}
	named = append(named, c.cfg.Skills.AllowBundled...)
	found := map[string]bool{}
	for _, agent := range c.cfg.AllAgents() {
		set := c.skillsOf(agent)
		named = append(named, agent.Skills...)
		env := config.EnvFrom(set.CommandEnv(c.app.Secrets))
		for _, s := range set.All() {
			found[strings.ToLower(s.Name)], found[strings.ToLower(s.Key)] = true, true
			if s.Source != skill.SourceBundled {
				c.checkSkill(s, env)
			}
		}
		for _, p := range set.Problems() {
			found[strings.ToLower(filepath.Base(filepath.Dir(p.Path)))] = true
			c.report.willNotWork("the skill at "+p.Path, p.Reason)
		}
	}
	slices.Sort(named)
	for _, name := range named {
		if !found[strings.ToLower(name)] {
			c.report.willNotWork("the skill "+name, "was not found. OpenClaw's bundled skills are not copied; `chela skills install FOLDER` adds one")
		}
	}
}

func (c *compatChecker) checkSkill(s skill.Skill, env config.Env) {
	byChoice := func(r skill.Reason) bool { return slices.Contains([]string{"shadowed", "disabled", "agent"}, r.Kind) }
	if slices.ContainsFunc(s.Reasons, byChoice) {
		return
	}
	label := "the skill " + s.Name
	for _, reason := range slices.Concat(s.Reasons, s.Warnings) {
		c.report.willNotWork(label, strings.TrimSuffix(reason.Text+"; "+reason.Fix, "; "))
	}
	if s.Eligible {
		c.checkInstructions(label, skillText(filepath.Dir(s.Path)), env)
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
		return regexp.MustCompile("\\b(canvas|nodes|tts|image_generate)`? tool\\b")
	})
)

// checkInstructions searches the text of a skill or job for things that exist only in OpenClaw. env holds the
// variables that commands get.
func (c *compatChecker) checkInstructions(label, text string, env config.Env) {
	if openClawFolder().MatchString(text) {
		c.report.willNotWork(label, "names a path in OpenClaw's folder, which chela's sandbox hides; change it to the copy in "+c.paths.State)
	}
	if command := openClawCommand().FindString(text); command != "" {
		c.report.willNotWork(label, "runs `"+command+"`, which does not reach chela")
	}
	if tool := openClawTool().FindStringSubmatch(text); tool != nil {
		c.report.willNotWork(label, "uses the tool "+tool[1]+", which chela lacks")
	}
	words := strings.FieldsFunc(text, func(r rune) bool { return (r < 'A' || r > 'Z') && (r < '0' || r > '9') && r != '_' })
	for _, name := range words {
		if strings.Contains(name, "_") && c.cfg.Env[name] != "" && env[name] == "" {
			c.report.willNotWork(label, "mentions "+name+", which commands get only if you add it to tools.exec.passEnv")
		}
	}
}
