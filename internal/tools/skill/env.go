package skill

import (
	"cmp"
	"fmt"
	"maps"
	"runtime"
	"slices"
	"strings"

	"chela/internal/base/secret"
	"chela/internal/config"
	"chela/internal/model/catalog"
)

// CommandEnv returns the NAME=value pairs for a run's commands. They are the variables that any program may have,
// those that tools.exec.passEnv names, and those granted to skills. If a name appears twice, the later value wins.
func (s *Set) CommandEnv(known *secret.Set) []string {
	return slices.Concat(s.cfg.CommandEnv(known), s.passed, s.grants().List())
}

// Secrets returns the credentials among the values that the skills are given.
func (s *Set) Secrets() []string {
	var values []string
	for name, value := range s.grants() {
		if s.cfg.IsSecret(name, value) {
			values = append(values, value)
		}
	}
	for skill := range s.eligible {
		if skill.PrimaryEnv != "" && s.entry(skill).APIKey != "" {
			if value := s.grantedValue(skill, skill.PrimaryEnv); value != "" && !slices.Contains(values, value) {
				values = append(values, value)
			}
		}
	}
	slices.Sort(values)
	return values
}

// grants returns the variables that are granted to skills. If two skills set the same variable, the skill with
// higher precedence wins.
func (s *Set) grants() config.Env {
	grants := config.Env{}
	for skill := range s.eligible {
		for _, name := range slices.Concat(variables(skill, s.entry(skill)), skill.requestedVariables()) {
			if value := s.grantedValue(skill, name); value != "" && grants[name] == "" {
				grants[name] = value
			}
		}
	}
	return grants
}

// grantedValue returns the value of a variable that commands get because of a skill, or "". If chela's environment
// has the variable, that value overrides the one in the skill's settings.
func (s *Set) grantedValue(skill *Skill, name string) string {
	entry := s.entry(skill)
	value, own := configured(skill, entry, name), lookup(s.cfg.Env, name)
	_, named := entry.Env[name]
	asked := slices.Contains(skill.requestedVariables(), name)
	switch {
	case IsForbiddenVariable(name) || strings.Contains(value, "\x00"):
		return ""
	case own == "" || own == value:
		return value
	case named && (asked || !s.isOwnKey(name, own)), value != "" && asked && !skill.Source.inWorkspace():
		return own
	case asked && !s.everyCommandHas(name) && !s.isOwnKey(name, own) && (!skill.Source.inWorkspace() || skill.atHome && slices.Contains(s.accepted(), name)):
		return own
	}
	return ""
}

// requestedVariables lists the variables that a skill's front matter names.
func (m *Manifest) requestedVariables() []string {
	return slices.DeleteFunc(append(slices.Clone(m.Requires.Env), m.PrimaryEnv), IsForbiddenVariable)
}

func (s *Set) everyCommandHas(name string) bool { return lookup(s.commandEnv(), name) != "" }

// isOwnKey reports whether a variable holds a key that chela itself uses, such as a provider's or a bot's. A skill
// does not get such a key just by requesting it.
func (s *Set) isOwnKey(name, value string) bool {
	return s.cfg.IsSettingSecret(value) || s.cfg.IsSecret(name, value) && catalog.UsesVariable(name, value)
}

// variables lists the names that a skill's entry sets.
func variables(skill *Skill, entry config.SkillEntry) []string {
	var names []string
	if len(entry.Env) > 0 {
		names = slices.Sorted(maps.Keys(entry.Env))
	}
	if skill.PrimaryEnv != "" && entry.APIKey != "" && !slices.Contains(names, skill.PrimaryEnv) {
		names = append(names, skill.PrimaryEnv)
	}
	return names
}

func configured(skill *Skill, entry config.SkillEntry, name string) string {
	if name == skill.PrimaryEnv {
		return cmp.Or(entry.Env[name], entry.APIKey)
	}
	return entry.Env[name]
}

func lookup(env config.Env, name string) string {
	if runtime.GOOS == "windows" {
		name = strings.ToUpper(name)
	}
	return env[name]
}

// checkGrants reports the settings that have no effect.
func (s *Set) checkGrants() {
	if len(s.entries) == 0 {
		return
	}
	for i := range s.skills {
		skill := &s.skills[i]
		if skill.ShadowedBy != "" {
			continue
		}
		entry := s.entry(skill)
		if entry.APIKey != "" && skill.PrimaryEnv == "" {
			s.problems = append(s.problems, Problem{skill.Path, "names no primaryEnv, so its apiKey in the config goes nowhere; put the key under env there"})
		}
		for _, name := range variables(skill, entry) {
			if IsForbiddenVariable(name) || strings.Contains(configured(skill, entry, name), "\x00") {
				s.problems = append(s.problems, Problem{skill.Path, fmt.Sprintf(
					"is not given the variable %q, which is malformed or would change how other programs run; remove it from skills.entries", name)})
			}
		}
	}
}

// IsForbiddenVariable reports whether a name is malformed, or names a variable that could make other programs load
// code or redirect their traffic. This matters because a skill's variables reach every command of the run.
func IsForbiddenVariable(name string) bool {
	if name == "" || !madeOf(name, "_") || name[0] >= '0' && name[0] <= '9' {
		return true
	}
	name = strings.ToUpper(name)
	switch name {
	case "PATH", "PATHEXT", "HOME", "USERPROFILE", "SHELL", "COMSPEC", "SYSTEMROOT", "IFS", "ENV", "CDPATH", "ZDOTDIR",
		"SHELLOPTS", "BASHOPTS", "PS4", "PROMPT_COMMAND", "PSMODULEPATH", "EDITOR", "VISUAL", "PAGER", "MANPAGER", "BROWSER",
		"LESSOPEN", "LESSCLOSE", "SSH_ASKPASS", "SUDO_ASKPASS", "XDG_CONFIG_HOME", "GCONV_PATH", "GLIBC_TUNABLES",
		"NODE_OPTIONS", "NODE_PATH", "NODE_EXTRA_CA_CERTS", "NODE_TLS_REJECT_UNAUTHORIZED",
		"PYTHONPATH", "PYTHONHOME", "PYTHONSTARTUP", "PYTHONUSERBASE", "PYTHONBREAKPOINT", "PYTHONWARNINGS",
		"PERL5OPT", "PERL5LIB", "PERL5DB", "PERLLIB", "RUBYOPT", "RUBYLIB", "LUA_INIT", "LUA_PATH", "LUA_CPATH", "PHPRC",
		"CLASSPATH", "JAVA_TOOL_OPTIONS", "JDK_JAVA_OPTIONS", "_JAVA_OPTIONS", "DOTNET_STARTUP_HOOKS",
		"GOFLAGS", "RUSTC_WRAPPER", "CC", "CXX", "MAKEFLAGS", "TAR_OPTIONS", "CURL_HOME", "WGETRC",
		"OPENSSL_CONF", "OPENSSL_MODULES", "OPENSSL_ENGINES", "SSLKEYLOGFILE", "SSL_CERT_FILE", "SSL_CERT_DIR",
		"CURL_CA_BUNDLE", "REQUESTS_CA_BUNDLE", "HTTP_PROXY", "HTTPS_PROXY", "ALL_PROXY",
		"GIT_ASKPASS", "GIT_DIR", "GIT_EDITOR", "GIT_EXEC_PATH", "GIT_EXTERNAL_DIFF", "GIT_PAGER", "GIT_PROXY_COMMAND",
		"GIT_SEQUENCE_EDITOR", "GIT_TEMPLATE_DIR":
		return true
	}
	return slices.ContainsFunc([]string{"LD_", "DYLD_", "BASH_", "GIT_CONFIG", "GIT_SS", "NPM_CONFIG_", "CHELA_"},
		func(prefix string) bool { return strings.HasPrefix(name, prefix) })
}
