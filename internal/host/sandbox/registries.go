package sandbox

import (
	"cmp"
	"encoding/xml"
	"io"
	"maps"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/pelletier/go-toml/v2"

	"chela/internal/base/fspath"
)

// This file carries the settings that tell package managers where their registries are, and whom to trust.

// iniSetting is a key of an INI file, with the lines that continue it.
type iniSetting struct{ section, key, value string }

// parseINI reads the simple INI files of npm and pip. In pip's, an indented line continues a value.
func parseINI(text string, pip bool) (settings []iniSetting) {
	section, separators, indent := "", "=", 0
	if pip {
		separators = "=:"
	}
	for line := range strings.Lines(text) {
		trimmed := strings.TrimSpace(line)
		depth, at := len(line)-len(strings.TrimLeft(line, " \t")), strings.IndexAny(trimmed, separators)
		switch {
		case trimmed == "" || trimmed[0] == '#' || trimmed[0] == ';':
		case pip && depth > indent && len(settings) > 0 && settings[len(settings)-1].section == section:
			settings[len(settings)-1].value += " " + trimmed
		case trimmed[0] == '[':
			section = strings.Trim(trimmed, "[]")
		case at > 0:
			settings, indent = append(settings, iniSetting{section, strings.TrimSpace(trimmed[:at]), strings.TrimSpace(trimmed[at+1:])}), depth
		}
	}
	return settings
}

func (c *carried) npm() {
	// npm's global file lies under its prefix, which the sandbox moves.
	var files []string
	if node := fspath.FindProgram(filepath.SplitList(c.env["PATH"]), "node"); node != "" {
		files = []string{"/etc/npmrc", filepath.Join(fspath.Resolved(node), "..", "..", "etc", "npmrc")}
	}
	var text string
	for _, path := range append(files, cmp.Or(c.env["NPM_CONFIG_USERCONFIG"], c.env["npm_config_userconfig"], c.inHome(".npmrc"))) {
		for _, s := range parseINI(readSettings(path), false) {
			value := ""
			switch {
			case s.key == "registry" || strings.HasPrefix(s.key, "@") && strings.HasSuffix(s.key, ":registry"):
				value = c.registry(s.value)
			case s.key == "cafile":
				value = c.certificates("npm", strings.Trim(s.value, `"'`))
			case slices.Contains(words(`ca ca[] strict-ssl ignore-scripts save-exact save-prefix engine-strict legacy-peer-deps audit fund update-notifier
				min-release-age fetch-retries fetch-timeout`), s.key):
				value = s.value
			}
			if value != "" && s.section == "" {
				text += s.key + "=" + value + "\n"
			}
		}
	}
	c.put(".npmrc", text)
}

func (c *carried) pip() {
	sections := map[string]map[string]string{"global": {}, "install": {}, "download": {}}
	note := func(path string) {
		for _, s := range parseINI(readSettings(path), true) {
			key, value := strings.ReplaceAll(strings.ToLower(s.key), "_", "-"), ""
			switch key {
			case "index-url", "extra-index-url", "find-links":
				value = c.registry(s.value)
			case "cert":
				value = c.certificates("pip", s.value)
			case "trusted-host", "timeout", "retries", "no-index", "only-binary", "prefer-binary", "disable-pip-version-check":
				value = s.value
			}
			if value != "" && sections[s.section] != nil {
				sections[s.section][key] = value
			}
		}
	}
	for _, path := range []string{"/etc/xdg/pip/pip.conf", "/etc/pip.conf", c.inHome(".pip/pip.conf"), c.inConfig("pip/pip.conf"),
		c.inHome("Library/Application Support/pip/pip.conf"), c.env["PIP_CONFIG_FILE"]} {
		note(path)
	}
	var text string
	for _, section := range slices.Sorted(maps.Keys(sections)) {
		for i, key := range slices.Sorted(maps.Keys(sections[section])) {
			if i == 0 {
				text += "[" + section + "]\n"
			}
			text += key + " = " + strings.TrimSpace(sections[section][key]) + "\n"
		}
	}
	c.put(".config/pip/pip.conf", text)
}

// keepTOML returns the parts of a TOML value whose keys are listed. A star in a key stands for any one name.
func (c *carried) keepTOML(value any, key string, kept []string) any {
	switch value := value.(type) {
	case map[string]any:
		table := map[string]any{}
		for name, inner := range value {
			if inner = c.keepTOML(inner, strings.TrimPrefix(key+"/"+name, "/"), kept); inner != nil {
				table[name] = inner
			}
		}
		if len(table) > 0 {
			return table
		}
	case []any:
		var list []any
		for _, inner := range value {
			if inner = c.keepTOML(inner, key, kept); inner != nil {
				list = append(list, inner)
			}
		}
		if len(list) > 0 {
			return list
		}
	default:
		if !slices.ContainsFunc(kept, func(pattern string) bool { ok, _ := path.Match(pattern, key); return ok }) {
			return nil
		}
		text, isText := value.(string)
		if !isText {
			return value
		}
		if text = c.registry(text); key == "http/cainfo" {
			text = c.certificates("cargo", text)
		}
		if text != "" {
			return text
		}
	}
	return nil
}

// carryTOML carries the listed keys of the first of paths that exists.
func (c *carried) carryTOML(name, kept string, paths ...string) {
	i := slices.IndexFunc(paths, fspath.Exists)
	var all map[string]any
	if i < 0 || toml.Unmarshal([]byte(readSettings(paths[i])), &all) != nil {
		return
	}
	c.files[name] = "" // a variable may name the file, which must then exist
	if table := c.keepTOML(all, "", words(kept)); table != nil {
		text, _ := toml.Marshal(table) // what was decoded can be encoded
		c.files[name] = string(text)
	}
}

func (c *carried) uv() {
	c.carryTOML(".config/uv/uv.toml", `index-url extra-index-url find-links index-strategy native-tls allow-insecure-host exclude-newer python-install-mirror
		index/name index/url index/default index/explicit pip/index-url pip/extra-index-url`, c.env["UV_CONFIG_FILE"], c.inConfig("uv/uv.toml"), "/etc/uv/uv.toml")
}

func (c *carried) cargo() {
	dir := cmp.Or(c.env["CARGO_HOME"], c.inHome(".cargo"))
	c.carryTOML(".cargo/config.toml", `source/*/registry source/*/replace-with registries/*/index registries/*/protocol registry/default
		http/cainfo http/check-revoke http/multiplexing http/timeout net/retry net/offline net/git-fetch-with-cli build/jobs`,
		filepath.Join(dir, "config"), filepath.Join(dir, "config.toml"))
}

// mise carries the versions that mise's shims choose. The same file may hold variables with keys.
func (c *carried) mise() {
	c.carryTOML(".config/mise/config.toml", "tools/* tools/*/version", c.inConfig("mise/config.toml"))
}

func (c *carried) golang() {
	var text string
	settings := readSettings(cmp.Or(c.env["GOENV"], c.inConfig("go/env"))) + "\n" + readSettings(c.inHome("Library/Application Support/go/env"))
	for _, s := range parseINI(settings, false) {
		if slices.Contains(words("GOPROXY GOSUMDB GONOPROXY GONOSUMDB GOPRIVATE GOINSECURE GOTOOLCHAIN"), s.key) {
			text += s.key + "=" + c.registry(s.value) + "\n"
		}
	}
	c.put(".config/go/env", text)
}

// mavenSettings is the part of Maven's settings.xml that holds no login.
type mavenSettings struct {
	XMLName  xml.Name          `xml:"settings"`
	Mirrors  []mavenRepository `xml:"mirrors>mirror"`
	Profiles []struct {
		ID           string            `xml:"id,omitempty"`
		Active       bool              `xml:"activation>activeByDefault"`
		Repositories []mavenRepository `xml:"repositories>repository"`
		Plugins      []mavenRepository `xml:"pluginRepositories>pluginRepository"`
	} `xml:"profiles>profile"`
	Active []string `xml:"activeProfiles>activeProfile"`
}

type mavenRepository struct {
	ID       string `xml:"id,omitempty"`
	URL      string `xml:"url"`
	MirrorOf string `xml:"mirrorOf,omitempty"`
}

func (c *carried) maven() {
	var s mavenSettings
	decoder := xml.NewDecoder(strings.NewReader(readSettings(c.inHome(".m2/settings.xml"))))
	decoder.CharsetReader = func(_ string, text io.Reader) (io.Reader, error) { return text, nil } // it is decoded already
	if decoder.Decode(&s) != nil {
		return
	}
	lists := [][]mavenRepository{s.Mirrors}
	for _, profile := range s.Profiles {
		lists = append(lists, profile.Repositories, profile.Plugins)
	}
	for _, list := range lists {
		for i := range list {
			list[i].URL = c.registry(strings.TrimSpace(list[i].URL))
		}
	}
	text, _ := xml.MarshalIndent(s, "", "  ") // what was decoded can be encoded
	c.put(".m2/settings.xml", string(text)+"\n")
}
