package config

import (
	"errors"
	"slices"
	"strings"
)

// secretValue returns the credential that n holds or refers to. If that is unavailable it returns "", so that the
// text of a reference is never sent as a credential.
func (d decoder) secretValue(n *node, f field) string {
	var err error
	value, kind := n.text, MissingSecret
	switch {
	case n.kind == kindObject:
		ref, ok := referenceIn(n)
		if !ok {
			d.fail(n, "must be text, or a reference: {source, provider, id} with source env, file or exec")
			return ""
		}
		value, err = secretLoader(d).resolve(ref)
	case !n.kind.isScalar() || n.kind == kindBool && !isMapEntry(n):
		d.expect(n, kindString)
		return ""
	case len(n.unset) > 0:
		err = d.notSet(n.unset[0])
	case !n.usesVariables() && strings.HasPrefix(n.value.Text, "${") && strings.HasSuffix(n.value.Text, "}"):
		err = errors.New("a variable is written ${NAME} or ${NAME:-default}, with the name in capitals")
	}
	d.addVariableSecrets(n)
	if errors.Is(err, errNotSet) {
		kind = UnsetVariable
	}
	switch {
	case err != nil && f.access:
		d.errors.add(problemAt(n, kind, "%v", err))
	case err != nil:
		d.warnings.add(problemAt(n, kind, "%v; until then it counts as empty", err))
	default:
		value = strings.TrimSpace(value)
		if !isMapEntry(n) || IsCredential(n.key) || n.kind == kindObject {
			d.addSecret(value)
		}
		return value
	}
	return ""
}

// isMapEntry reports whether n is an entry of a map such as headers or env, where only some values are credentials.
func isMapEntry(n *node) bool { return n.userNamed && n.parent.kind == kindObject }

// addSecret records a credential. If it begins with a scheme such as Bearer, the part after that is recorded too.
func (l *loader) addSecret(value string) {
	if value = strings.TrimSpace(value); value != "" {
		l.cfg.Secrets = append(l.cfg.Secrets, value)
	}
	if scheme, token, ok := strings.Cut(value, " "); ok && slices.Contains([]string{"bearer", "basic", "token", "bot"}, strings.ToLower(scheme)) {
		l.cfg.Secrets = append(l.cfg.Secrets, strings.TrimSpace(token))
	}
}

func (l *loader) addVariableSecrets(n *node) {
	for _, name := range n.used {
		if value := l.cfg.Env[name]; !isMapEntry(n) || IsCredential(n.key) || !isNeverSecret(value) {
			l.addSecret(value)
		}
	}
	if !isMapEntry(n) || IsCredential(n.key) {
		for _, value := range n.literalDefaults() {
			l.addSecret(value)
		}
	}
}

// collectSecrets records the credentials in a part of the config that chela does not read, judging by the names of
// its keys. Since the setting is not in use, it runs no program and reads no file.
func (l *loader) collectSecrets(n *node, secret bool) {
	secret = secret || IsCredential(n.key)
	if ref, ok := referenceIn(n); ok {
		if ref.source == sourceEnv {
			l.addSecret(l.cfg.Env[ref.id])
		}
		return
	}
	if secret && n.kind == kindString {
		l.addVariableSecrets(n)
		if len(n.unset) == 0 {
			l.addSecret(n.text)
		}
	}
	for _, child := range n.children {
		l.collectSecrets(child, secret && n.kind == kindList)
	}
}

// IsCredential guesses from a key, header or variable name whether its value is a credential.
func IsCredential(name string) bool {
	name = strings.ToLower(name)
	ends := func(suffixes ...string) bool {
		return slices.ContainsFunc(suffixes, func(suffix string) bool { return strings.HasSuffix(name, suffix) })
	}
	if ends("sessionkey", "mainkey", "publickey", "public_key") {
		return false
	}
	return ends("token", "key", "apikeys", "secret", "password", "passwd", "passphrase", "credential", "credentials",
		"authorization", "-auth", "_auth", "cookie", "signature", "_pat", "_pass")
}

func (l sectionLoader) finishSecrets() {
	for _, name := range []string{"CHELA_GATEWAY_TOKEN", "CHELA_GATEWAY_PASSWORD", "OPENCLAW_GATEWAY_TOKEN", "OPENCLAW_GATEWAY_PASSWORD"} {
		l.addSecret(l.cfg.Env[name])
	}
	l.addChannelSecrets()
	l.cfg.Variables.variableOnly = map[string]bool{}
	for _, value := range l.variableSecrets {
		l.cfg.Variables.variableOnly[value] = true
	}
	for _, value := range l.cfg.Secrets {
		delete(l.cfg.Variables.variableOnly, value)
	}
	for _, value := range l.variableSecrets {
		l.addSecret(value)
	}
	slices.Sort(l.cfg.Secrets)
	l.cfg.Secrets = slices.Compact(l.cfg.Secrets)
	if len(l.cfg.Secrets) > maxSecrets {
		l.errors = problems{list: []Problem{{File: l.cfg.Paths.Config, Message: "holds more than the limit of 10,000 credentials"}}}
		l.warnings = problems{}
		return
	}
	l.secrets.Add(l.cfg.Secrets...)
}

// maxSecrets limits the cost of masking, which is done for every log line and tool result.
const maxSecrets = 10000

// IsSecret reports whether a variable holds a credential, going by its name, its value and c.Secrets.
func (c *Config) IsSecret(name, value string) bool {
	return slices.Contains(secretsIn(name, value), value) || slices.Contains(c.Secrets, value)
}
