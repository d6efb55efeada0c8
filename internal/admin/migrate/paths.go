package migrate

import (
	"os"
	"path/filepath"
	"slices"
	"strings"

	"chela/internal/base/fspath"
	"chela/internal/config"
	"chela/internal/config/json5"
	"chela/internal/store"
)

// sourceRelative returns path relative to OpenClaw's folder, if it leads into that folder. The folder may have been
// copied from another place or machine, which the path still names.
func (m *migration) sourceRelative(path string) (rel string, ok bool) {
	if rest, ok := strings.CutPrefix(path, "${OPENCLAW_STATE_DIR}"); ok {
		path = m.from.dir + rest
	}
	if path = config.ExpandHome(path, m.paths.Home); strings.ContainsAny(path, "\n") || !filepath.IsAbs(path) && !strings.HasPrefix(path, "${") && strings.Index(path, `:\`) != 1 {
		return "", false
	}
	for _, dir := range []string{m.from.unresolved, m.from.dir} {
		if fspath.Within(dir, path) {
			rel, _ = filepath.Rel(dir, path) // Within has just succeeded at the same
			return rel, canCopy(rel)
		}
	}
	parts := strings.FieldsFunc(path, func(r rune) bool { return r == '/' || r == '\\' })
	i := slices.IndexFunc(parts, func(part string) bool {
		return part == ".openclaw" || part == ".clawdbot" || part == ".moltbot" || strings.HasPrefix(part, ".openclaw-")
	})
	if i < 0 || strings.Contains(strings.Join(parts[min(1, i):i+1], "/"), ":") || strings.Contains(path, " /") { // the last two are a list of paths and a command line
		return "", false
	}
	rel = filepath.Join(parts[i+1:]...)
	own := filepath.Base(m.from.unresolved)
	if otherProfile := strings.HasPrefix(own, ".openclaw") && own != parts[i]; fspath.Exists(path) && (otherProfile || !fspath.Exists(m.from.path(rel))) {
		return "", false
	}
	return rel, canCopy(rel)
}

// canCopy reports whether a path in OpenClaw's folder may be copied. The folder itself may not, nor may names that
// chela uses for its own files.
func canCopy(rel string) bool {
	first, _, _ := strings.Cut(filepath.ToSlash(rel), "/")
	return filepath.IsLocal(rel) && !store.IsStoreFile(first) && !strings.HasPrefix(first, "chela.") && !strings.HasSuffix(first, ".lock") &&
		!slices.Contains([]string{".", ".env", "bundled", "logs", "models.json", "skill-variables"}, first) && (first != "agents" || strings.Count(filepath.ToSlash(rel), "/") > 2)
}

// pointPathsAtSource rewrites the config's paths to where the files are now, so that the config can be loaded before
// anything is copied.
func (c *converter) pointPathsAtSource() {
	walk(nodePath{c.root}, func(t nodePath) {
		n := t.last()
		if n.Kind != json5.String {
			return
		}
		keys := strings.Join(t.keys(), ".")
		path := n.Text
		isPath := n.Key == "workspace" || n.Key == "tokenFile" || strings.HasPrefix(keys, "gateway.tls.") && strings.HasSuffix(n.Key, "Path") ||
			keys == "skills.load.extraDirs." ||
			n.Key == "path" && strings.HasPrefix(keys, "secrets.") || n.Key == "cwd" && strings.HasPrefix(keys, "mcp.")
		if isPath && path != "" {
			path = config.ExpandHome(os.Expand(path, c.variable), c.paths.Home)
			if rel, _ := filepath.Rel(c.paths.State, path); fspath.Within(c.paths.State, path) && path != config.ExpandHome(n.Text, c.paths.Home) {
				path = c.from.path(rel) // the path came from a variable of .env, which already points into chela's folder
			} else if _, known := c.sourceRelative(path); !known && !filepath.IsAbs(path) && !strings.Contains(path, "$") {
				path = filepath.Join(filepath.Dir(c.from.config), path)
				n.Text = path
			}
		}
		if rel, ok := c.sourceRelative(path); ok {
			n.Text = c.from.path(rel)
		}
	})
	// A newer OpenClaw puts an agent with no workspace of its own below the default one.
	usual := textAt(c.root, "agents", "defaults", "workspace")
	for id, agent := range c.agents() {
		below := filepath.Join(config.ExpandHome(usual, c.paths.Home), id)
		if usual != "" && find(agent, "workspace") == nil && !fspath.Exists(c.from.path("workspace-"+id)) && fspath.Exists(filepath.Join(below, "AGENTS.md")) {
			put(agent, text(below), "workspace")
		}
	}
}

func (c *converter) variable(reference string) string {
	name, otherwise, hasDefault := strings.Cut(reference, ":-")
	if value := c.theirs.Env[name]; value != "" {
		return value
	} else if hasDefault {
		return otherwise
	}
	return "${" + name + "}"
}

// pointPathsAtState rewrites the paths that lead into OpenClaw's folder to lead into chela's. It returns the files
// that must be copied there.
func (c *converter) pointPathsAtState() (files []string) {
	walk(nodePath{c.root}, func(t nodePath) {
		if n := t.last(); n.Kind == json5.String && fspath.Within(c.from.dir, n.Text) {
			if rel, ok := c.sourceRelative(n.Text); ok {
				n.Text, files = filepath.Join(c.paths.State, rel), append(files, rel)
				return
			}
		}
		if n := t.last(); strings.Contains(n.Text, c.from.unresolved) || strings.Contains(n.Text, "/.openclaw") {
			c.report.needsReview(strings.TrimSuffix(strings.Join(t.keys(), "."), "."), "still names OpenClaw's folder, so keep that or change this")
		}
	})
	// Clients may have pinned the certificate that OpenClaw made for itself, which chela looks for in the same place.
	if own := filepath.Join("gateway", "tls"); find(c.root, "gateway", "tls") != nil && fspath.Exists(c.from.path(own)) {
		files = append(files, own)
	}
	return files
}
