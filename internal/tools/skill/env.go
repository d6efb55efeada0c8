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

// CommandEnv returns the NAME=value pairs for the commands of a run: what any program may have, what
// tools.exec.passEnv names, and what the skills are given. Of two pairs with one name, the later holds.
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
			if value := s.given(skill, skill.PrimaryEnv); value != "" && !slices.Contains(values, value) {
				values = append(values, value)
			}
		}
	}
	slices.Sort(values)
	return values
}

// grants gives a variable that two skills set to the one with precedence.
func (s *Set) grants() config.Env {
	grants := config.Env{}
	for skill := range s.eligible {
		for _, name := range slices.Concat(variables(skill, s.entry(skill)), skill.asks()) {
			if value := s.given(skill, name); value != "" && grants[name] == "" {
				grants[name] = value
			}
		}
	}
	return grants
}

// given returns the value that commands get for a variable on a skill's account, or "". Where chela's
// environment has the variable, that value holds over the one in the skill's settings.
func (s *Set) given(skill *Skill, name string) string {
	entry := s.entry(skill)
	value, own := configured(skill, entry, name), lookup(s.cfg.Env, name)
	_, named := entry.Env[name]
	asked := slices.Contains(skill.asks(), name)
	switch {
	case refused(name) || strings.Contains(value, "\x00"):
		return ""
	case own == "" || own == value:
		return value
	case named && (asked || !s.isOwnKey(name, own)), value != "" && asked && !skill.Source.inWorkspace():
		return own
	case asked && !s.everyCommandHas(name) && !s.isOwnKey(name, own) && (!skill.Source.inWorkspace() || slices.Contains(s.accepted(), name)):
		return own
	}
	return ""
}

// asks lists the variables that a skill's front matter names.
func (m *Manifest) asks() []string {
	return slices.DeleteFunc(append(slices.Clone(m.Requires.Env), m.PrimaryEnv), refused)
}

func (s *Set) everyCommandHas(name string) bool { return lookup(s.commandEnv(), name) != "" }

// isOwnKey reports whether a variable holds a key that chela uses, such as a provider's or a bot's.
// Asking is not enough to get one of those.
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
			if refused(name) || strings.Contains(configured(skill, entry, name), "\x00") {
				s.problems = append(s.problems, Problem{skill.Path, fmt.Sprintf(
					"is not given the variable %q, which is malformed or would change how other programs run; remove it from skills.entries", name)})
			}
		}
	}
}

// refused reports whether a variable is no variable, or would make other programs load code or
// send their traffic elsewhere. A skill's variables reach every command of the run.
func refused(name string) bool {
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
