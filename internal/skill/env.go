package skill

import (
	"cmp"
	"fmt"
	"maps"
	"runtime"
	"slices"
	"strings"

	"chela/internal/config"
)

// grant is a variable that the config gives to a skill.
type grant struct {
	name, value string
	secret      bool
}

// Env returns sorted NAME=value pairs to add to the environment of this run's commands, after
// credentials have been taken out of it. Where process has a variable its value holds, and is
// among the pairs only if the skill asks for it and the config grants it.
func (s *Set) Env(process config.Env) []string {
	var pairs []string
	for _, g := range s.grants(process) {
		pairs = append(pairs, g.name+"="+g.value)
	}
	slices.Sort(pairs)
	return pairs
}

// Secrets returns the credentials among the values of Env.
func (s *Set) Secrets() []string {
	var values []string
	for _, g := range s.grants(s.cfg.Env) {
		if g.secret || s.cfg.IsSecret(g.name, g.value) {
			values = append(values, g.value)
		}
	}
	return values
}

// grants gives a variable that two skills set to the one with precedence.
func (s *Set) grants(process config.Env) []grant {
	var grants []grant
	taken := map[string]bool{}
	for skill := range s.eligible {
		entry := s.entry(skill)
		for _, name := range variables(skill, entry) {
			value := configured(skill, entry, name)
			if own := lookup(process, name); own != "" {
				if !passesOn(skill, entry, name, own) {
					continue
				}
				value = own
			}
			if value != "" && !taken[name] && !refused(name) && !strings.Contains(value, "\x00") {
				taken[name] = true
				grants = append(grants, grant{name, value, name == skill.PrimaryEnv && entry.APIKey != ""})
			}
		}
	}
	return grants
}

// passesOn reports whether a skill is given the process's own value of a variable. A skill in the
// workspace can be rewritten to call any variable its primaryEnv, so there an apiKey grants only
// the value that it holds.
func passesOn(skill *Skill, entry config.SkillEntry, name, value string) bool {
	_, named := entry.Env[name]
	asked := name == skill.PrimaryEnv || slices.Contains(skill.Requires.Env, name)
	return asked && (named || !skill.Source.inWorkspace() || value == entry.APIKey)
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
