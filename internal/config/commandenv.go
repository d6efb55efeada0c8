package config

import (
	"net/url"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"unicode"

	"chela/internal/base/secret"
)

// CommandEnv returns the NAME=value pairs that a program started by chela gets by default. It leaves out every
// variable that holds a secret, and those that the state folder's .env names, even if a service manager has put them
// in chela's own environment. Variables that any program needs, such as PATH, the locale and proxies, are kept. known
// holds further secrets and may be nil.
func (c *Config) CommandEnv(known *secret.Set) []string {
	known = known.Clone()
	known.Add(c.Secrets...)
	return slices.DeleteFunc(c.Env.List(), func(pair string) bool {
		name, value, _ := strings.Cut(pair, "=")
		if slices.Contains([]string{"PATH", "HOME", "HTTP_PROXY", "HTTPS_PROXY", "ALL_PROXY"}, strings.ToUpper(name)) {
			return false // nothing works without them, even if a proxy's address holds a password
		}
		return c.Variables.inDotenv[name] && !IsBasicVariable(name) || known.Mask(value) != value
	})
}

// PassedEnv returns the NAME=value pairs that tools.exec.passEnv gives to an agent's commands.
func (c *Config) PassedEnv(agent Agent) (pairs []string) {
	for _, name := range agent.Tools.Exec.PassEnv {
		if value := c.Env[variableName(name)]; value != "" {
			pairs = append(pairs, name+"="+value)
		}
	}
	return pairs
}

// IsSettingSecret reports whether value is the secret of a setting, such as a provider's key or a bot's token. A
// secret that appears only in .env or env.vars does not count.
func (c *Config) IsSettingSecret(value string) bool {
	return slices.ContainsFunc(c.Secrets, func(s string) bool {
		return s == strings.TrimSpace(value) && !c.Variables.variableOnly[s]
	})
}

// IsBasicVariable reports whether programs in general need a variable, to run or to download.
func IsBasicVariable(name string) bool {
	const basic = ` PATH HOME USER LOGNAME SHELL TERM LANG LANGUAGE TZ TMPDIR TEMP TMP DISPLAY WAYLAND_DISPLAY DOCKER_HOST JAVA_HOME` +
		` HTTP_PROXY HTTPS_PROXY ALL_PROXY NO_PROXY SSL_CERT_FILE SSL_CERT_DIR NODE_EXTRA_CA_CERTS REQUESTS_CA_BUNDLE CURL_CA_BUNDLE` +
		` NPM_CONFIG_REGISTRY PIP_INDEX_URL UV_INDEX_URL UV_DEFAULT_INDEX GOPROXY GOPATH GOCACHE GOMODCACHE` +
		` APPDATA LOCALAPPDATA COMSPEC PATHEXT HOMEDRIVE HOMEPATH PROGRAMFILES PROGRAMDATA SYSTEMDRIVE SYSTEMROOT USERNAME USERPROFILE `
	name = strings.ToUpper(name)
	return strings.Contains(basic, " "+name+" ") || (strings.HasPrefix(name, "LC_") || strings.HasPrefix(name, "XDG_")) && !IsCredential(name)
}

// variableName returns name as Env stores it, which is in upper case on Windows.
func variableName(name string) string {
	if runtime.GOOS == "windows" {
		return strings.ToUpper(name)
	}
	return name
}

// secretsIn returns the parts of a variable's value that should be masked, judging by its name and value. It returns
// nothing for a value such as a port, a path or "true", since masking that would spoil ordinary text.
func secretsIn(name, value string) []string {
	value, name = strings.TrimSpace(value), strings.ToUpper(name)
	if address, err := url.Parse(value); err == nil && address.Host != "" {
		return secretsInAddress(name, value, address)
	}
	words := strings.Split(name, "_")
	mentionsSecret := slices.ContainsFunc(words, func(word string) bool {
		return IsCredential("_"+word) || slices.Contains([]string{"KEYS", "SECRETS", "PWD", "PW", "SALT"}, word)
	})
	switch last := words[len(words)-1]; {
	case isBoolWord(value), isPath(value):
		return nil
	case IsCredential(strings.TrimRight(name, "_0123456789")), slices.Contains([]string{"PWD", "PW", "MNEMONIC"}, last):
		return []string{value}
	case last == "KEYS":
		return strings.FieldsFunc(value, func(r rune) bool { return r == ',' || r == ';' || unicode.IsSpace(r) })
	case mentionsSecret && mixesLettersAndDigits(value), last != "ID" && (looksRandom(value) || hasKeyPrefix(value)):
		return []string{value}
	}
	var found []string
	for _, at := range assignedSecrets(value) { // such as a connection string's Password=...
		password, _, _ := strings.Cut(value[at.from:at.to], ";")
		found = append(found, password)
	}
	return found
}

// secretsInAddress finds the secrets in a URL: a password, a key in the query, or the random path of a webhook.
func secretsInAddress(name, value string, address *url.URL) (found []string) {
	if address.User != nil {
		_, rest, _ := strings.Cut(value, "//")
		written := rest[:max(strings.LastIndex(rest, "@"+address.Host), 0)]
		if password, has := address.User.Password(); has {
			// The whole user:password pair is masked, which also covers a password that is too short or too common to
			// mask by itself.
			if found = append(found, written); !strings.EqualFold(password, address.User.Username()) && !strings.HasPrefix(password, address.Scheme) {
				found = append(found, password)
			}
		} else if looksRandom(written) {
			found = append(found, written)
		}
	}
	for key, values := range address.Query() {
		if IsCredential(key) || key == "sig" {
			found = append(found, values...)
		}
	}
	for part := range strings.SplitSeq(address.Path, "/") {
		if looksRandom(part) {
			found = append(found, part)
		}
	}
	if IsCredential(name) || strings.Contains(name, "WEBHOOK") && len(address.Path) > 1 {
		found = append(found, value)
	}
	return found
}

// isNeverSecret reports whether value is a boolean word, a path or a bare URL, none of which can be a secret.
func isNeverSecret(value string) bool {
	address, err := url.Parse(value)
	return isBoolWord(value) || isPath(value) || err == nil && address.Host != "" && address.User == nil && len(address.RequestURI()) <= 1
}

func isBoolWord(value string) bool {
	return slices.Contains([]string{"", "true", "false", "yes", "no", "on", "off", "none", "null"}, strings.ToLower(value))
}

// isPath reports whether value is a file path. It rules out base64 keys, which can also begin with a slash.
func isPath(value string) bool {
	if rest, ok := strings.CutPrefix(value, "/"); ok {
		top, _, _ := strings.Cut(rest, "/")
		_, err := os.Stat("/" + top)
		return err == nil && top != "" || strings.Contains(rest, ".") || !looksRandom(strings.ReplaceAll(rest, "/", ""))
	}
	return startsAtHome(value) || strings.HasPrefix(value, "./") || strings.HasPrefix(value, "../") || filepath.VolumeName(value) != ""
}

// looksRandom reports whether text has a long run of mixed letters and digits. Words and model names have none.
func looksRandom(text string) bool {
	const shortest = 20
	runs := strings.FieldsFunc(text, func(r rune) bool { return r > unicode.MaxASCII || !unicode.IsLetter(r) && !unicode.IsDigit(r) })
	return slices.ContainsFunc(runs, func(run string) bool { return len(run) >= shortest && mixesLettersAndDigits(run) })
}

func mixesLettersAndDigits(text string) bool {
	return strings.ContainsFunc(text, unicode.IsLetter) && strings.ContainsFunc(text, unicode.IsDigit)
}

// hasKeyPrefix reports whether text begins like an API key of a well-known service.
func hasKeyPrefix(text string) bool {
	const shortest = 16
	prefixes := strings.Fields("sk- sk_ xoxb- xoxp- xapp- ghp_ gho_ ghs_ ghu_ github_pat_ glpat- gsk_ hf_ AIza eyJ -----BEGIN")
	return len(text) >= shortest && slices.ContainsFunc(prefixes, func(prefix string) bool { return strings.HasPrefix(text, prefix) })
}
